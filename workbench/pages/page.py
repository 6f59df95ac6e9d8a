"""How a picture reaches the page: in a served document, in a notebook, or in neither."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import panel as pn
import param
from panel.io.state import set_curdoc

from workbench.pages import connection
from workbench.pages.background import Paint
from workbench.pages.figures import Update


def served_document() -> Any:
    """The visitor's document, which from now on shows a lost connection. None if not served."""
    document = pn.state.curdoc
    if document is None or not document.session_context:
        return None
    connection.report_loss(document)
    return document


def scheduler(document: Any) -> Callable[[Paint], None] | None:
    """A way for any thread to have this one paint, if this one runs an event loop."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        return None

    # A coroutine stays on the loop's thread, the only one from which Panel sends at once.
    async def in_one_message(paint: Paint) -> None:
        with set_curdoc(document), pn.io.hold(document):
            paint()

    def under_lock(paint: Paint) -> None:
        if document.session_context is not None:
            document.add_next_tick_callback(partial(in_one_message, paint))

    def schedule(paint: Paint) -> None:
        with suppress(RuntimeError):  # the loop has closed, and so nobody is looking
            if document is None:
                loop.call_soon_threadsafe(paint)
            else:
                loop.call_soon_threadsafe(under_lock, paint)

    return schedule


def apply(updates: Iterable[Update], root: Any) -> None:
    """Make the updates that change something. A notebook must then be told to send them."""
    # A change of `visible` repaints the figures at once, which fails if their data just changed.
    for model, values in sorted(updates, key=lambda update: "visible" not in update.values):
        changed = {
            name: new for name, new in values.items() if not _same(getattr(model, name), new)
        }
        if isinstance(model, param.Parameterized):
            model.param.update(**changed)
        else:
            model.update(**changed)
    pn.io.push_notebook(root)


def _same(old: Any, new: Any) -> bool:
    if isinstance(new, dict):
        return all(name in old and _same(old[name], new[name]) for name in new)
    if isinstance(old, np.ndarray) or isinstance(new, np.ndarray):
        return np.array_equal(old, new, equal_nan=True)
    return old is new or bool(old == new)
