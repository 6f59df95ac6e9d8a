import subprocess
import sys

HEAVY = {"panel", "bokeh", "holoviews", "pandas", "matplotlib", "jax", "scipy.stats"}


def test_importing_the_package_loads_nothing_heavy():
    command = [sys.executable, "-c", "import sys, workbench; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "workbench" in loaded
    assert not HEAVY & set(loaded)
