"""Where the explorer's parts lie on the page."""

from typing import Any

import panel as pn

from workbench.engine.results.figures.conventions import BLUE, ORANGE
from workbench.pages import layout
from workbench.viewer import texts
from workbench.viewer.linked_corner import LinkedCorner
from workbench.viewer.panes import Text, Verdict

DOWNLOADS = {"posterior.pdf": "Figure (PDF)", "draws.csv": "Draws (CSV)"}

_STYLE = f"""
.tile {{ flex: 1 1 0; min-width: 0; box-sizing: border-box; height: 68px; padding: 5px 10px; }}
.tile > * {{ display: block; white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }}
.tile b {{ font-size: clamp(14px, 1.9cqw, 20px); line-height: 25px; }}
.tile.good {{ background: #e9f3f9; box-shadow: inset 4px 0 {BLUE}; }}
.tile.bad {{ background: #fcefe6; box-shadow: inset 4px 0 {ORANGE}; }}
.job .note {{ margin: 0 0 6px; }}
.job {{ margin-bottom: 6px; }}
.note {{ overflow-wrap: anywhere; }}
:host(.reasons) .note {{ margin: 0 0 4px; }}
.scrolling {{ overflow: auto; max-height: 480px; margin-bottom: 6px; }}
table {{ border: none; font-size: 12.5px; }}
th, td {{ padding: 2px 6px; white-space: nowrap; }}
:host(.ranking) th {{ white-space: normal; }}
tbody th {{ text-align: left; padding-left: 0; }}
.key {{ flex-direction: column; white-space: pre-line; }}
.key span {{ padding-left: 23px; text-indent: -23px; }}
.job .tile {{ flex-basis: auto; }}
:host(.legend) {{ position: absolute; top: 4px; right: 0; width: 42% !important; z-index: 1; }}
:host(.legend) {{ pointer-events: none; }}
.fact {{ margin-top: 4px; }}
pre {{ margin-bottom: 8px; white-space: pre-wrap; overflow-wrap: anywhere; }}
"""
_TABS = f".bk-tab {{ font: 13px {layout.FONT}; padding: 5px 10px; }}"
_DOWNLOAD = ".bk-btn a { padding: 0; color: inherit; line-height: 26px; }"
# The corner plot is square, and as large as the window and the other columns allow.
# Below 1085 pixels the tables lie under it, and leave it their room.
_ROOM = "max(100cqw - 720px, min(600px, 999 * (1085px - 100cqw)))"
_SIDE = f"min(100cqw - 245px, max(440px, min(100vh - 135px, {_ROOM})))"


def _text(name: str, kind: type[Text] = Text, **options: Any) -> Any:
    style = {"css_classes": [name], "stylesheets": [layout.TEXT, _STYLE], "margin": 0}
    return kind(sizing_mode="stretch_width", **style, **options)


class ExplorerLayout:
    """The panes and the buttons. The explorer fills them."""

    def __init__(self, others: int, toggle: Any) -> None:
        self.corner, self.ranked = LinkedCorner(others), others > 0
        self.jobs, self.numbers, self.key = _text("jobs"), _text("numbers"), _text("legend")
        checking = [texts.CHECKING]
        self.verdict = _text("verdict", Verdict, content=checking, waiting=checking)
        self.reasons, self.code = _text("reasons"), _text("code")
        self.choices, self.selection, self.prior, self.normalised = (
            layout.column() for _ in range(4)
        )
        self.normalised.visible = False
        self.tables = {name: _text(name) for name in ("summary", "modes", "diagnostics", "ranking")}
        self.downloads = [
            pn.widgets.FileDownload(
                label=label,
                filename=name,
                disabled=True,
                sizing_mode="stretch_width",
                height=28,
                margin=(3, 0),
                css_classes=[name[-3:]],
                stylesheets=[layout.WIDGET, _DOWNLOAD],
            )
            for name, label in DOWNLOADS.items()
        ]
        tabs = [
            (name.capitalize(), pane) for name, pane in self.tables.items() if name != "ranking"
        ]
        if self.ranked:
            tabs.insert(0, ("Ranking", layout.column(self.tables["ranking"], self.normalised)))
        self._tabs = pn.Tabs(*tabs, sizing_mode="stretch_width", margin=0, stylesheets=[_TABS])
        self.answer = layout.row(
            layout.column(self.key, layout.plot(self.corner.figure, _SIDE), flex=f"0 0 {_SIDE}"),
            layout.column(self.reasons, self._tabs, flex="1 1 380px"),
        )
        headline = layout.row(
            layout.column(self.verdict, flex="0 0 225px"),
            layout.column(self.numbers, flex="1 1 400px"),
        )
        controls = [self.choices, self.selection, self.prior, layout.heading("Export")]
        controls += [layout.buttons(*self.downloads), toggle]
        self.body = layout.column(
            headline,
            layout.row(
                layout.column(*controls, flex="0 0 225px"),
                layout.column(self.code, self.answer, flex="1 1 400px"),
            ),
            gap="8px",
        )
        self.layout = layout.column(
            self.jobs,
            self.body,
            background="white",
            container_type="inline-size",  # sizes in cqw follow a notebook's cell
        )
