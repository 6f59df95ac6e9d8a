"""The boxes and styles that every demo shares. CSS does the sizing, so pages follow the window."""

from typing import Any

import panel as pn
from bokeh.models import CustomJSTickFormatter

from workbench.engine.results.figures.conventions import BLUE, INK, ORANGE
from workbench.pages.figures import Update

ACCENT = BLUE
MAIN_SIDE = "clamp(400px, min(100vh - 225px, 47cqw, 100cqw - 600px), 900px)"
CHART_HEIGHT = "clamp(140px, 33vh - 85px, 300px)"
_OPACITY = "var(--figure-opacity, 1)"
FONT = "system-ui, -apple-system, 'Segoe UI', Roboto, 'Helvetica Neue', Arial, sans-serif"

WIDGET = f"""
:host {{ font-family: {FONT}; font-size: 13px; }}
.bk-input {{ min-height: 26px; padding: 2px 8px; font-size: 13px; }}
select.bk-input:not([multiple]) {{ height: 26px; }}
.bk-slider-title {{ white-space: nowrap; }}
.noUi-target {{ margin: 6px 7px 5px !important; width: calc(100% - 14px) !important; }}
.noUi-horizontal {{ height: 5px !important; border: none; box-shadow: none; background: #d5dbe0; }}
.noUi-horizontal .noUi-handle {{
  width: 15px; height: 15px; right: -7px; top: -5px; border-radius: 50%; cursor: grab;
  border: 2px solid {ACCENT}; background: white; box-shadow: none;
}}
.bk-btn {{ font-size: 13px; padding: 4px 10px; }}
.bk-btn-primary, .bk-btn-primary:hover {{ background: {ACCENT}; border-color: {ACCENT}; }}
input {{ accent-color: {ACCENT}; }}
"""
FADED = ":host { --figure-opacity: 0.25; }"
STEADY = {"--figure-opacity": "1"}
# Where the usual page has no room for its third column.
NARROW = "@container (max-width: 990px)"
TEXT = f"""
:host {{ font-family: {FONT}; font-size: 13px; color: {INK}; line-height: 1.4; }}
:host {{ opacity: {_OPACITY}; }}
p {{ margin: 0; }}
.intro {{ font-size: 14.5px; max-width: 1250px; }}
.quiet {{ color: #56616b; font-size: 12px; }}
.line {{ white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }}
.tiles {{ display: flex; gap: 8px; }}
.tile {{ flex: 1 1 auto; background: #f3f6f8; border-radius: 6px; padding: 6px 10px; }}
.tile b {{ display: block; font-size: 20px; line-height: 1.25; white-space: nowrap; }}
.stack .tile {{ display: flex; justify-content: space-between; align-items: center;
  margin-top: 4px; }}
.stack .tile b {{ font-size: 15px; order: 1; }}
.note {{ border-left: 4px solid; border-radius: 4px; padding: 6px 10px; margin-top: 8px; }}
:host(.message) .note {{ margin-top: 2px; }}
.note ul {{ margin: 2px 0 0; padding-left: 16px; }}
.good {{ border-color: {BLUE}; background: #e9f3f9; }}
.bad {{ border-color: {ORANGE}; background: #fcefe6; }}
.open {{ border-color: #8a939b; background: #f3f6f8; }}
.key {{ display: flex; flex-wrap: wrap; gap: 0 14px; font-size: 12px; }}
.key i {{ display: inline-block; margin-right: 5px; vertical-align: middle; }}
.current {{ background: {ACCENT}; color: white; }}
.current .quiet {{ color: white; }}
progress {{ width: 130px; margin-right: 8px; vertical-align: middle; accent-color: {ACCENT}; }}
pre {{ margin: 0; padding: 10px 14px; background: #f3f6f8; border-radius: 6px; overflow-x: auto;
  font-size: 13px; user-select: all; }}
table {{ border-collapse: collapse; margin-top: 4px; font-variant-numeric: tabular-nums; }}
th, td {{ padding: 2px 10px; text-align: right; border-bottom: 1px solid #d5dbe0; }}
.wide {{ width: 100%; margin: 10px 0 2px; }}
.wide tr > :first-child {{ text-align: left; padding-left: 0; }}
img {{ display: block; max-width: 100%; max-height: 62vh; margin: auto; }}
"""


class PromptSlider(pn.widgets.IntSlider):
    """Panel's server sits on a widget's events for 50 ms, which would be much of an update."""

    _debounce = 5


class _Text(pn.pane.HTML):
    """Panel resends a pane's stylesheets with each new text, and a notebook asks a CDN for them."""

    priority = False

    def _update(self, ref: str, model: Any) -> None:
        properties = self._get_properties(model.document)
        model.update(**{name: new for name, new in properties.items() if name != "stylesheets"})


def stop_labels(labels: list[str]) -> Any:
    """The `format` of a slider over 0, 1, 2, ..., which shows each stop's label in their place."""
    code = "return labels[Math.round(tick)] ?? ''"
    return CustomJSTickFormatter(args={"labels": labels}, code=code)


def text(html: str = "", name: str = "text", **options: Any) -> Any:
    """A pane of HTML, which must hold nothing unescaped from a visitor or from an error."""
    options = {"sizing_mode": "stretch_width", "margin": 0} | options
    return _Text(html, css_classes=[name], stylesheets=[TEXT], disable_math=True, **options)


def button(label: str, on_click: Any, **options: Any) -> Any:
    made = pn.widgets.Button(label=label, stylesheets=[WIDGET], **{"margin": (3, 0)} | options)
    made.on_click(lambda _: on_click())
    return made


def row(*children: Any, gap: int = 18, **styles: str) -> Any:
    """Children side by side, wrapping where the window is narrow."""
    styles = {"flex": "0 0 auto", "flex-wrap": "wrap", "gap": f"6px {gap}px", **_css(styles)}
    return pn.Row(*children, sizing_mode="stretch_width", margin=0, styles=styles)


def column(*children: Any, flex: str = "0 0 auto", **styles: str) -> Any:
    """`flex` is its CSS share of a row: growth, shrinkage and basis."""
    styles = {"flex": flex, "min-width": "0", **_css(styles)}
    return pn.Column(*children, sizing_mode="stretch_width", margin=0, styles=styles)


def sidebar(*children: Any) -> Any:
    return column(*children, flex="0 0 clamp(225px, 16cqw, 290px)")


def plot(figure: Any, height: str) -> Any:
    """A live figure as wide as its column, with a CSS height."""
    styles = {"height": height, "flex": "0 0 auto", "opacity": _OPACITY}
    figure.update(styles=styles, height=None)
    return pn.pane.Bokeh(figure, sizing_mode="stretch_width", margin=0)


def fade(part: Any, faded: bool) -> Update:
    """Dim the text and figures within. A new class or stylesheet would lay out the whole page."""
    return Update(part, {"styles": part.styles | {"--figure-opacity": "0.25" if faded else "1"}})


def when_narrow(part: Any, css: str) -> Any:
    """Give a part more CSS for a narrow page, before it is shown. It overrides all else."""
    rules = "".join(f"{rule} !important;" for rule in css.split(";"))
    part.stylesheets = [*part.stylesheets, f"{NARROW} {{ :host {{ {rules} }} }}"]
    return part


def report() -> Any:
    """The pane for the verdict, which leads its column once that has wrapped below the figure."""
    return when_narrow(text(name="report"), "order: -1")


def stage(controls: list[Any], centre: list[Any], beside: list[Any]) -> Any:
    """The usual page: controls, the main figure, and its numbers."""
    return row(
        sidebar(*controls),
        when_narrow(column(*centre, flex=f"0 1 {MAIN_SIDE}"), "flex: 1 1 calc(100% - 320px)"),
        column(*beside, flex="1 1 330px", gap="4px"),
    )


def buttons(*children: Any) -> Any:
    return pn.Row(*children, sizing_mode="stretch_width", margin=0, styles={"gap": "6px"})


def heading(words: str) -> Any:
    return text(f"<b>{words}</b>", "heading", margin=(8, 0, 0, 0), styles=STEADY)


def _css(styles: dict[str, str]) -> dict[str, str]:
    return {name.replace("_", "-"): value for name, value in styles.items()}
