"""What the tests in a browser share: ways to read a demo's page, and a JupyterLab to run one in."""

import os
import secrets
import sys
from contextlib import contextmanager
from urllib.parse import urlparse

import nbformat
from servers import free_port, serving

MODEL = "name => Bokeh.documents.at(-1).get_model_by_name(name)"
DOTS = f"[...({MODEL})('canvas.draws').data.x].join()"
STYLED = "name => [...Bokeh.documents.at(-1).all_models].find(m => m.css_classes?.includes(name))"
DOWNLOAD = "[...Bokeh.documents.at(-1).all_models].find(model => model.filename)"


def watch(page):
    faults = []
    page.on("request", lambda r: r.url.startswith("http") and check_host(r.url, faults))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    return faults


def check_host(url, faults):
    if urlparse(url).hostname != "127.0.0.1":
        faults.append(url)


def settled_dots(page, unlike=""):
    """The x of the draws on show, once a run has ended and they differ from `unlike`."""
    stop = "[...Bokeh.documents.at(-1).all_models].find(model => model.label === 'Stop')"
    ready = f"old => {stop}.disabled && {DOTS} !== old && {DOTS}"
    return page.wait_for_function(ready, arg=unlike, polling=100).json_value()


@contextmanager
def fading(page, name):
    """Checks that the pane `name` fades before its text changes, and any download goes off."""
    page.evaluate(
        f"""name => {{
            const pane = ({STYLED})(name), body = ({STYLED})("body"), old = pane.text
            window.withdrawn = false
            pane.document.on_change(() => window.withdrawn ||= pane.text === old
                && body.styles["--figure-opacity"] < 1 && ({DOWNLOAD}?.disabled ?? true))
        }}""",
        name,
    )
    yield
    page.wait_for_function("withdrawn", polling=50, timeout=30_000)


@contextmanager
def jupyterlab(tmp_path, *cells):
    """The address of a notebook with these cells, on loopback and with settings of its own."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "own.ipynb")
    port, token, log = free_port(), secrets.token_hex(), tmp_path / "log.txt"
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | {name: str(tmp_path / f".{name}") for name in folders}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += [f"--port={port}", f"--IdentityProvider.token={token}", "--expose-app-in-browser"]
    command += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with serving(command, "is running at", log, cwd=tmp_path, env=environment):
        yield f"http://127.0.0.1:{port}/lab/tree/own.ipynb?token={token}"
