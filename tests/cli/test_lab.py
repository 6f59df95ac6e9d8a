import errno
import io
import os
import re
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from workbench.cli import main


@pytest.fixture
def launches(monkeypatch):
    """The arguments of each start of JupyterLab, which does not really start."""
    seen = []
    module = SimpleNamespace(LabApp=SimpleNamespace(launch_instance=seen.append))
    monkeypatch.setitem(sys.modules, "jupyterlab.labapp", module)
    return seen


def test_the_copy_has_every_notebook_and_all_that_they_link_to(tmp_path, root):
    assert main(["lab", str(tmp_path), "--copy-only"]) == 0
    notebooks = sorted((tmp_path / "notebooks").iterdir())
    assert {path.name for path in notebooks} == {p.name for p in root.glob("notebooks/*.ipynb")}
    prose = "".join(path.read_text(encoding="utf-8") for path in notebooks)
    links = set(re.findall(r"\]\((\.\./[^)#]+)", prose))
    assert links
    assert [link for link in links if not (tmp_path / "notebooks" / link).exists()] == []


def test_a_second_copy_keeps_and_names_edits_and_restores_what_is_gone(tmp_path, capsys):
    main(["lab", str(tmp_path), "--copy-only"])
    edited, deleted, untouched, *_ = sorted((tmp_path / "notebooks").iterdir())
    original = deleted.read_bytes()
    edited.write_text("my work")
    deleted.unlink()
    capsys.readouterr()

    assert main(["lab", str(tmp_path), "--copy-only"]) == 0
    assert (edited.read_text(), deleted.read_bytes()) == ("my work", original)
    said = capsys.readouterr().out
    assert "Copied 1 new file " in said and "Kept your version" in said
    assert edited.name in said and untouched.name not in said


def test_it_writes_through_no_link(tmp_path):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks/00_start_here.ipynb").symlink_to(tmp_path / "elsewhere")
    assert main(["lab", str(tmp_path), "--copy-only"]) == 0
    assert not (tmp_path / "elsewhere").exists()


def test_a_folder_that_cannot_be_made_is_named(tmp_path, capsys):
    (tmp_path / "taken").write_text("a file")
    assert main(["lab", str(tmp_path / "taken"), "--copy-only"]) == 1
    assert f"Cannot copy to {tmp_path / 'taken'}" in capsys.readouterr().err
    assert (tmp_path / "taken").read_text() == "a file"


def test_a_full_disk_leaves_no_part_of_a_file(tmp_path, monkeypatch, capsys):
    class FullDisk(io.FileIO):
        def write(self, content):
            super().write(content[:10])
            raise OSError(errno.ENOSPC, "No space left on device")

    def opened(path, mode="r", *rest, real=Path.open, **options):
        return FullDisk(path, mode) if mode == "xb" else real(path, mode, *rest, **options)

    monkeypatch.setattr(Path, "open", opened)
    assert main(["lab", str(tmp_path), "--copy-only"]) == 1
    assert "No space left" in capsys.readouterr().err
    assert list(tmp_path.rglob("*.ipynb")) == []


@pytest.mark.parametrize("user", [0, 1000])
def test_jupyterlab_opens_the_first_notebook_on_loopback(tmp_path, monkeypatch, launches, user):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "geteuid", lambda: user, raising=False)
    assert main(["lab"]) == 0
    given = dict(argument.partition("=")[::2] for argument in launches[0])
    first_page = given["--LabApp.default_url"].removeprefix("/lab/tree/")
    assert Path(given["--ServerApp.root_dir"]) == tmp_path / "gma-notebooks"
    assert (tmp_path / "gma-notebooks" / first_page).is_file()
    assert given["--ip"] == "127.0.0.1"
    assert ("--allow-root" in given) == (user == 0)


def test_a_busy_port_is_refused_before_anything_is_copied(tmp_path, launches, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["lab", str(tmp_path), "--port", str(taken.getsockname()[1])]) == 1
    assert "is in use" in capsys.readouterr().err
    assert not launches and not any(tmp_path.iterdir())


def test_the_readme_opens_a_copy_that_git_ignores(root, tmp_path, monkeypatch, launches):
    readme = (root / "README.md").read_text(encoding="utf-8")
    program, *arguments = re.search(r"in JupyterLab.*\n.* uv run (.+)", readme)[1].split()
    monkeypatch.chdir(tmp_path)
    assert program == "workbench" and main(arguments) == 0
    (copy,) = tmp_path.iterdir()
    assert f"--ServerApp.root_dir={copy}" in launches[0]
    assert f"{copy.name}/" in (root / ".gitignore").read_text().splitlines()
