import configparser
import re
import subprocess
import sys
from pkgutil import resolve_name

HEAVY = {"panel", "bokeh", "holoviews", "pandas", "matplotlib", "jax", "scipy.stats"}


def test_importing_the_package_loads_nothing_heavy():
    command = [sys.executable, "-c", "import sys; from workbench import *; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "workbench" in loaded
    assert not HEAVY & set(loaded)


def test_a_fit_loads_nothing_from_the_study_of_the_paper():
    fit = "import sys, workbench as wb; wb.sample(lambda x: -x @ x, x0=[1.0], ess=300).summary()"
    command = [sys.executable, "-c", f"{fit}; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    packages = {name.split(".")[1] for name in loaded if name.startswith("workbench.")}
    assert packages == {"engine", "errors", "_checks", "_typing"}


def test_the_contract_of_lint_imports_has_the_layers_of_the_manual(root):
    manual = (root / "docs" / "architecture.md").read_text(encoding="utf-8")
    tables = manual.partition("## Layers")[2].partition("\n## ")[0]
    documented = [re.findall(r"\w+", cell) for cell in re.findall(r"^\| (`.*?) \|", tables, re.M)]
    contracts = configparser.ConfigParser()
    contracts.read(root / ".importlinter")
    outer, engine = (
        [layer.split(" | ") for layer in contracts[name]["layers"].strip().splitlines()][::-1]
        for name in ("importlinter:contract:layers", "importlinter:contract:engine")
    )
    place = outer.index(["engine"])
    assert [*outer[:place], *engine, *outer[place + 1 :]] == documented


def test_every_public_module_has_the_names_that_it_lists(root):
    reference = (root / "docs" / "reference.md").read_text(encoding="utf-8")
    names = re.findall(r"^\| \[`(workbench[\w.]*)`", reference, re.M)
    assert "workbench" in names
    for module in map(resolve_name, names):
        assert [name for name in module.__all__ if not hasattr(module, name)] == [], module
