"""What a page shows once Python no longer answers. It all runs in the browser."""

from typing import Any

from bokeh.events import ClientReconnected, ConnectionLost
from bokeh.models import CustomJS

from workbench.explorers import layout
from workbench.plots.conventions import INK, ORANGE

_NAME = "connection-lost"
_BANNER = (
    f"position: fixed; inset: 0 0 auto; z-index: 2000; padding: 12px 20px; color: {INK}; "
    f"background: #fcefe6; border-bottom: 3px solid {ORANGE}; font: 15px {layout.FONT}"
)
_WORDS = (
    "<b>The connection to the server is lost.</b> What you see may be out of date, and the "
    'controls are off. Start the server again if it has ended, and <a href="">reload</a>.'
)
_SHOW = """
document.getElementById(name)?.remove()
for (const part of document.body.children) {
  part.inert = lost
  part.style.filter = lost ? "grayscale(1) opacity(0.3)" : ""
}
if (lost) {
  const banner = document.createElement("div")
  Object.assign(banner, {id: name, role: "alert", innerHTML: words, style})
  document.body.append(banner)
}
"""


def report_loss(document: Any) -> None:
    """Have a served page fade, lock and say so if its server goes. Call it before the page loads."""
    present = document.callbacks.js_event_callbacks.get(ConnectionLost.event_name, [])
    if any(callback.name == _NAME for callback in present):
        return
    for event, lost in ((ConnectionLost, True), (ClientReconnected, False)):
        args = {"name": _NAME, "words": _WORDS, "style": _BANNER, "lost": lost}
        document.js_on_event(event, CustomJS(name=_NAME, args=args, code=_SHOW))
