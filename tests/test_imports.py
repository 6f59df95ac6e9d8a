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


def test_the_contract_of_lint_imports_has_the_layers_of_the_manual(root):
    manual = (root / "docs" / "architecture.md").read_text(encoding="utf-8")
    table = manual.partition("## Layers")[2].partition("\n## ")[0]
    documented = [re.findall(r"\w+", cell) for cell in re.findall(r"^\| (`.*?) \|", table, re.M)]
    contracts = configparser.ConfigParser()
    contracts.read(root / ".importlinter")
    layers = contracts["importlinter:contract:layers"]["layers"].strip().splitlines()
    assert [layer.split(" | ") for layer in reversed(layers)] == documented


def test_every_public_module_has_the_names_that_it_lists(root):
    reference = (root / "docs" / "reference.md").read_text(encoding="utf-8")
    names = re.findall(r"^\| \[`(workbench[\w.]*)`", reference, re.M)
    assert "workbench" in names
    for module in map(resolve_name, names):
        assert [name for name in module.__all__ if not hasattr(module, name)] == [], module
