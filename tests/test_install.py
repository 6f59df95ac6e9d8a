"""The package as a user gets it: built, installed elsewhere, and run from outside the clone."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
import tomllib
import urllib.request
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest

UV = shutil.which("uv") or os.environ.get("UV")
pytestmark = pytest.mark.skipif(UV is None, reason="Building and installing need uv on the PATH.")

SAMPLE = """
import numpy as np
import workbench as wb
from workbench import problems

result = wb.sample(lambda x: -x @ x / 2, x0=[1.0, 1.0], ess=1000, seed=0, workers=2)
assert result.reliable and abs(result.log_evidence - np.log(2 * np.pi)) < 0.05
assert "x1" in str(result.summary())
for name in problems.NAMES:
    problems.load(name).target()
"""
QUIET_JUPYTER = {
    "news_url": "",
    "extension_manager": "readonly",
    "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
}


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def install(source, folder):
    """Install into an empty environment, and return its folder of commands."""
    run(UV, "venv", "--python", sys.executable, folder)
    run(UV, "pip", "install", "--python", folder, source)
    return folder / "bin"


@contextmanager
def serving(*command, ready, **options):
    """Start a server, and yield it with the address that it prints."""
    log = Path("server.log")
    with log.open("w") as output:
        command = [*command, "--port", "0", "--no-browser"]
        server = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        deadline = time.monotonic() + 120
        while not (address := re.search(ready, log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield server, address[0]
    finally:
        server.terminate()
        server.wait()


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return response.read().decode()


@pytest.fixture(autouse=True)
def outside_the_clone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.fixture(scope="module")
def wheel(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", folder, root)
    return next(folder.glob("*.whl"))


def test_the_wheel_has_all_that_a_user_needs_and_nothing_else(wheel, root):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    places = {
        "notebooks/*.ipynb": "workbench/reproduce/notebooks",
        "docs/*.md": "workbench/reproduce/docs",
        "data/*.*": "workbench/problems/tables",
    }
    wanted = {f"{to}/{path.name}" for pattern, to in places.items() for path in root.glob(pattern)}
    assert wanted | {"workbench/py.typed"} <= names
    assert [name for name in names if not name.startswith("workbench/") or "/." in name] == []


def test_the_commands_work_from_the_wheel(wheel, root, tmp_path, monkeypatch):
    """With this environment's libraries, which spares the time to install them."""
    run(UV, "pip", "install", "--python", sys.executable, "--no-deps", "--target", "site", wheel)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    workbench = tmp_path / "site/bin/workbench"
    version = tomllib.loads((root / "pyproject.toml").read_text())["project"]["version"]
    assert run(workbench, "--version") == f"gma-workbench {version}\n"
    assert f"\nversion: {version}\n" in (root / "CITATION.cff").read_text()

    (tmp_path / "site/workbench/reproduce/docs/only-installed.md").touch()
    run(workbench, "lab", "mine", "--copy-only")
    for name in ("notebooks/00_start_here.ipynb", "docs/only-installed.md", "data/README.md"):
        assert Path("mine", name).is_file()

    with serving(workbench, "serve", ready=r"http://127\.0\.0\.1:\d+/") as (server, url):
        assert re.search("<title>Stabilisers . GMA workbench", fetch(f"{url}?demo=stabilisers"))
        server.send_signal(signal.SIGINT)
        assert server.wait(60) == 0


@pytest.mark.parametrize("writable_home", [True, False])
def test_it_runs_where_the_install_cannot_be_written(writable_home, wheel, tmp_path, monkeypatch):
    """A file stands where each cache folder would go, since permissions do not stop root."""
    run(UV, "pip", "install", "--python", sys.executable, "--no-deps", "--target", "site", wheel)
    for package in list(Path("site/workbench").rglob("__init__.py")):
        shutil.rmtree(package.with_name("__pycache__"), ignore_errors=True)
        package.with_name("__pycache__").touch()
    home = tmp_path / "home"
    home.mkdir() if writable_home else home.touch()
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    assert str(tmp_path) in run(sys.executable, "-c", f"{SAMPLE}print(wb.__file__)")
    assert bool(list(home.rglob("*.nbi"))) == writable_home


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_the_light_install_samples_and_loads_every_problem(kind, wheel, root, tmp_path):
    source = wheel
    if kind == "sdist":
        run(UV, "build", "--sdist", "--out-dir", tmp_path, root)
        source = next(tmp_path.glob("*.tar.gz"))
    elif kind == "git":
        if not (root / ".git").exists():
            pytest.skip("This is not a git clone.")
        source = f"git+{root.as_uri()}"
    commands = install(source, tmp_path / "env")
    run(commands / "python", "-c", SAMPLE)
    listed = json.loads(run(UV, "pip", "list", "-q", "--format=json", "-p", commands.parent))
    assert not {"jax", "matplotlib", "panel", "jupyterlab"} & {each["name"] for each in listed}


@pytest.mark.slow
def test_the_command_that_a_missing_extra_names_makes_everything_work(wheel, tmp_path, page):
    workbench = install(wheel, tmp_path / "env") / "workbench"
    path = os.pathsep.join([str(Path(UV).parent), os.environ["PATH"]])
    for command in (["serve", "--port", "0"], ["lab"], ["reproduce"]):
        message = run(workbench, *command, status=1, env=os.environ | {"PATH": path})
        assert 'pip install ".[lab]"' in message and "Traceback" not in message
    run(*shlex.split(re.search("Run `(.+?)`", message)[1]), env=os.environ | {"PATH": path})

    with serving(workbench, "serve", ready=r"http://127\.0\.0\.1:\d+/") as (_, url):
        page.goto(url)
        page.locator(".report").get_by_text(re.compile(r"1[2-9],\d{3} evaluations")).wait_for()

    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(folders, str(tmp_path))
    Path("jupyter_lab_config.json").write_text(json.dumps({"LabApp": QUIET_JUPYTER}))
    address = r"http://127\.0\.0\.1:\d+/\S*token=\w+"
    with serving(workbench, "lab", "my copy", ready=address, env=environment) as (_, url):
        page.goto(url)
        page.get_by_role("tab", name="00_start_here.ipynb").wait_for()
        page.locator(".jp-Notebook h1").wait_for()
        page.close()

    run(workbench, "reproduce", "start_here", "--scale", "quick", env=environment)
    assert list(Path("reproduced/figures/start_here").glob("*.png"))
