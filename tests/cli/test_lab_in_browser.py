"""The README's command, in real JupyterLab."""

import json
import os
import re
import secrets
import shlex
import sys

import nbformat
import pytest
from servers import free_port, serving

pytestmark = pytest.mark.slow

SETTINGS = {
    "news_url": "",
    "extension_manager": "readonly",
    "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    "expose_app_in_browser": True,
}
BARS = """\
import pathlib, time
import workbench as wb
from workbench.engine.samplers.progress import counted

def waiting(x):
    while not pathlib.Path("seen").exists():
        time.sleep(0.05)
    return -(x**2).sum(1)

target = wb.Target(waiting, bounds=[(-5, 5)], vectorized=True)
print("first")
wb.LMA(2).run(target, seed=0)
wb.sweep(wb.LMA(2), target, seeds=range(2), progress=True)
for _ in range(20):
    for _ in counted(range(3), "abandoned", True):
        break
print("all", "done")
"""


@pytest.fixture
def lab(root, tmp_path):
    """The address of JupyterLab, started in `tmp_path` as the README says."""
    readme = (root / "README.md").read_text(encoding="utf-8")
    words = shlex.split(re.search(r"in JupyterLab.*\n.* uv run (.+)", readme)[1])
    port, token = free_port(), secrets.token_hex()
    settings = {"LabApp": SETTINGS, "IdentityProvider": {"token": token}}
    (tmp_path / "jupyter_lab_config.json").write_text(json.dumps(settings))
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(folders, str(tmp_path))
    environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    command = [*words, "--no-browser", "--port", str(port)]
    with serving(command, "is running at", tmp_path / "log.txt", cwd=tmp_path, env=environment):
        yield f"http://127.0.0.1:{port}/?token={token}"


def command(page, name, **arguments):
    page.evaluate(
        "async ([n, a]) => { await jupyterapp.commands.execute(n, a) }", [name, arguments]
    )


def test_links_open_and_edits_go_to_the_copy(page, lab, root, tmp_path):
    name = "notebooks/00_start_here.ipynb"
    tracked = (root / name).read_bytes()
    page.goto(lab)
    page.get_by_text("| Idle").wait_for()
    page.locator(".jp-Notebook").get_by_role("link", name="Sampling", exact=True).first.click()
    page.locator(".jp-MarkdownViewer h1").get_by_text("Sampling").wait_for()

    prose = "".join(path.read_text(encoding="utf-8") for path in root.glob("notebooks/*.ipynb"))
    links = set(re.findall(r"\]\(\.\./([^)#]+)", prose))
    assert {link.split("/")[0] for link in links} == {"docs", "data"}
    for link in links:
        page.evaluate("path => jupyterapp.serviceManager.contents.get(path)", link)

    command(page, "docmanager:open", path=name)
    command(page, "notebook:insert-cell-below")
    command(page, "notebook:replace-selection", text="my_own = 1")
    command(page, "docmanager:save")
    assert "my_own = 1" in (tmp_path / "gma-notebooks" / name).read_text(encoding="utf-8")
    assert (root / name).read_bytes() == tracked


def test_finished_bars_leave_nothing_to_see_after_a_reload(page, lab, tmp_path):
    path = tmp_path / "gma-notebooks/bars.ipynb"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(BARS)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, path)
    page.goto(lab.replace("/?", "/lab/tree/bars.ipynb?"))
    page.get_by_text("| Idle").wait_for()
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    outputs = page.locator(".jp-Cell-outputArea").first
    outputs.get_by_text("evaluations").wait_for()
    assert outputs.locator(".progress").is_visible()
    path.with_name("seen").touch()
    outputs.get_by_text("all done").wait_for()
    command(page, "docmanager:save")

    page.reload()
    page.get_by_text("| Idle").wait_for()
    outputs.get_by_text("all done").wait_for()
    assert outputs.inner_text().split() == ["first", "all", "done"]
    assert outputs.bounding_box()["height"] < 80
    assert "widget-view" not in path.read_text(encoding="utf-8")
