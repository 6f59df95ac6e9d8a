"""What every benchmark reports about where it ran, and how it measures a new process."""

import json
import os
import platform
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any


def describe() -> str:
    import numba
    import numpy as np

    from workbench.engine.kernels.threads import thread_count

    return (
        f"{_processor()}, {thread_count()} cores, load {os.getloadavg()[0]:.1f}; Python "
        f"{platform.python_version()}, NumPy {np.__version__}, numba {numba.__version__}\n"
    )


def peak_megabytes() -> float:
    """The most resident memory that this process has held."""
    status = Path("/proc/self/status")
    if status.exists():  # Linux's ru_maxrss would include what the parent held before exec
        return int(_field(status, "VmHWM").split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def in_new_process(script: str, *arguments: object) -> Any:
    """Run a script, and return the JSON that it prints."""
    return json.loads(subprocess.check_output([sys.executable, script, *map(str, arguments)]))


def _processor() -> str:
    try:
        return _field(Path("/proc/cpuinfo"), "model name")
    except (OSError, StopIteration):
        return platform.processor() or platform.machine()


def _field(path: Path, name: str) -> str:
    lines = path.read_text().splitlines()
    return next(line.partition(":")[2].strip() for line in lines if line.startswith(name))
