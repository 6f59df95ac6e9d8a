import shlex
import sys

import pytest

from workbench.engine.results import optional


@pytest.mark.parametrize(
    ("has_pip", "expected"),
    [
        (True, [sys.executable, "-m", "pip", "install", "jax", "optax"]),
        (False, ["uv", "pip", "install", "jax", "optax", "--python", sys.executable]),
    ],
)
def test_the_command_adds_all_that_the_extra_lacks_to_this_python(monkeypatch, has_pip, expected):
    monkeypatch.setattr(optional, "find_spec", lambda name: has_pip or None)
    monkeypatch.setattr(optional.shutil, "which", lambda name: name)
    monkeypatch.setattr(optional.metadata, "distributions", lambda name: [name == "blackjax"])
    assert shlex.split(optional.install_command("baselines", "jax")) == expected


def test_the_command_keeps_an_upper_limit_on_a_version(monkeypatch):
    lines = ["numpy<9", "capped<1,>=0.2; extra == 'some'", "other<3; extra == 'another'"]
    monkeypatch.setattr(optional.metadata, "requires", lambda name: lines)
    command = optional.install_command("some", "capped")
    assert "capped<1,>=0.2" in shlex.split(command)
    assert "numpy<" not in command and "other<" not in command


def test_a_broken_library_is_not_called_missing(tmp_path, monkeypatch):
    (tmp_path / "half_installed.py").write_text("import its_missing_part")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ModuleNotFoundError, match="No module named 'its_missing_part'"):
        optional.require("half_installed", "lab")
