"""The served page: a bar of demos, and the one that the URL names, in the state that it gives."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import panel as pn

from workbench import explorers
from workbench.pages import layout, markup

_BAR = f"""
:host {{ font-family: {layout.FONT}; }}
nav {{ display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 4px; padding: 0 20px;
  background: #14324a; color: white; font-size: 14px; }}
nav b {{ font-size: 16px; margin-right: 20px; }}
a {{ color: #d6e4ee; text-decoration: none; padding: 9px 12px 7px;
  border-bottom: 3px solid transparent; }}
a:hover, a[aria-current] {{ color: white; border-color: #56b4e9; }}
@media (max-width: 900px) {{
  nav {{ gap: 0; font-size: 13px; }}
  nav b {{ font-size: 14px; margin-right: 8px; }}
  a {{ padding-inline: 7px; }}
}}
"""
# Replacing the entry keeps Back for the page before. The delay keeps within browsers' rate limits.
_WRITE_URL = """
clearTimeout(window.urlTimer)
window.urlTimer = setTimeout(() => history.replaceState(null, "", "?" + cb_obj.value), 150)
"""


class Gallery(pn.viewable.Viewer):
    """`query` holds the URL's fields. By default they are those of the visitor's request."""

    def __init__(self, query: Mapping[str, str] | None = None) -> None:
        super().__init__()
        if query is None:
            fields = pn.state.session_args.items()
            query = {name: values[-1].decode(errors="replace") for name, values in fields}
        first = next(iter(explorers.DEMOS))
        self.demo_name = query["demo"] if query.get("demo") in explorers.DEMOS else first
        self.demo, self.complaints = explorers.load(self.demo_name).from_query(query)
        if query.get("demo", first) != self.demo_name:
            self.complaints.insert(0, f"demo must be one of {', '.join(explorers.DEMOS)}.")
        self.title = f"{self.demo.title} · GMA workbench"

    def link(self) -> str:
        """The query string of the present state."""
        return urlencode({"demo": self.demo_name, **self.demo.query()})

    def __panel__(self) -> Any:
        url = pn.widgets.TextInput(visible=False)
        url.jscallback(value=_WRITE_URL)

        def write_url(*_: Any) -> None:
            url.value = self.link()

        self.demo.param.watch(write_url, self.demo.state_names())
        pn.state.onload(write_url)
        heading = "Part of this link was not understood, and has its default instead."
        notice = [markup.note("bad", heading, self.complaints)] if self.complaints else []
        content = layout.column(
            *(layout.text(html, "notice") for html in notice),
            self.demo,
            padding="10px 20px",
            gap="8px",
        )
        bar = pn.pane.HTML(self._bar(), stylesheets=[_BAR], sizing_mode="stretch_width", margin=0)
        return layout.column(bar, content, url)

    def _bar(self) -> str:
        links = (
            f'<a href="?demo={name}"{" aria-current=page" * (name == self.demo_name)}>'
            f"{explorers.load(name).title}</a>"
            for name in explorers.DEMOS
        )
        return f"<nav><b>GMA workbench</b>{''.join(links)}</nav>"
