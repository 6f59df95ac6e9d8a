"""A bar that counts runs, and stays out of log files."""

from typing import Any

from workbench.samplers.progress import _in_notebook, _on_screen

_QUIET_SECONDS = 1.0


def counter(total: int, wanted: bool | None) -> Any:
    """With `wanted=None` it appears only on a screen, and only after a second."""
    shown = _on_screen() if wanted is None else bool(wanted)
    if shown and _in_notebook():
        from tqdm.auto import tqdm
    else:
        from tqdm import tqdm

    delay = 0.0 if wanted else _QUIET_SECONDS
    return tqdm(
        total=total,
        unit="run",
        leave=False,
        disable=not shown,
        delay=delay,
        miniters=0,
        mininterval=0,
        smoothing=0,
    )
