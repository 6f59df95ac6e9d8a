"""Keep the controls in step with an explorer's settings, whichever side changes them."""

from collections.abc import Callable
from html import escape
from typing import Any

from workbench.pages import layout
from workbench.viewer import controls
from workbench.viewer.priors import Settings
from workbench.viewer.scene import Scene
from workbench.viewer.view import ExplorerLayout


class Sidebar:
    """A group of widgets is made again only when it would no longer show the truth."""

    def __init__(self, explorer: Any, view: ExplorerLayout) -> None:
        self._explorer, self._view = explorer, view
        self._shown: dict[str, Any] = {}
        self._followed: Scene | None = None
        self._moving: str | None = None
        self._limited: str | None = None
        self._adjusted: str | None = None

    def follow(self, scene: Scene) -> None:
        self._followed = scene
        names, sample, view = [each.name for each in scene.samples], scene.sample, self._view
        known = list(dict.fromkeys(name for each in scene.samples for name in each.quantities))
        if self._moving != "selection" and scene.region and self._limited not in scene.region:
            self._limited = list(scene.region)[-1]
        if self._limited not in sample.quantities:
            self._limited = next(iter(sample.quantities))
        if self._adjusted not in sample.layer.free:
            free = sample.layer.free
            self._adjusted = next((name for name in scene.priors if name in free), free[0])
        selected = sample.name, len(sample.modes), self._limited, scene.region, scene.mode
        groups: dict[str, tuple[Any, Callable[[], list[Any]]]] = {
            "choices": (
                (names, sample.name, known, scene.parameters),
                lambda: self._choices(scene, known),
            ),
            "selection": ((*selected, scene.zoom), lambda: self._selection(scene)),
            "prior": ((sample.name, self._adjusted, scene.priors), lambda: self._prior(scene)),
            "normalised": (scene.normalised, lambda: self._normalised(scene)),
        }
        for name, (state, widgets) in groups.items():
            if self._shown.get(name) != (state,) and name != self._moving:
                getattr(view, name).objects = widgets()
            self._shown[name] = (state,)

    def _set(self, group: str | None, **settings: Any) -> None:
        """The widgets of `group` show these settings already."""
        # Those of the selection may not yet show a box that was dragged just before.
        behind = group == "selection" and self._followed is not self._explorer.scene
        self._moving = None if behind else group
        try:
            self._explorer.param.update(**settings)
        finally:
            self._moving = None

    def _choices(self, scene: Scene, known: list[str]) -> list[Any]:
        def focus(name: str) -> None:
            self._set(None, focus=name, region={}, mode=None, priors={})

        def show(names: list[str]) -> None:
            self._set("choices", parameters=names)

        names = [each.name for each in scene.samples]
        result = [controls.choice("focus", "Result", names, scene.sample.name, focus)]
        shown = controls.several("parameters", "Parameters", known, scene.parameters, show)
        return [*result * (len(names) > 1), shown]

    def _selection(self, scene: Scene) -> list[Any]:
        explorer, sample, name = self._explorer, scene.sample, self._limited
        assert name is not None

        def limit(span: Any) -> None:
            others = {key: value for key, value in explorer.region.items() if key != name}
            self._set("selection", region=others if span is None else others | {name: span})

        def turn_to(other: str) -> None:
            self._limited = other
            self._view.selection.objects = self._selection(explorer.scene or scene)

        widgets = [layout.heading("Selection")]
        if len(sample.modes) > 1 or scene.mode is not None:
            count = max(len(sample.modes), (scene.mode or 0) + 1)
            modes = {"All modes": -1} | {f"Mode {index}": index for index in range(count)}
            present = -1 if scene.mode is None else scene.mode

            def pick(mode: int) -> None:
                self._set("selection", mode=None if mode < 0 else mode)

            widgets.append(controls.choice("mode", "", modes, present, pick))
        try:
            ends = controls.span(sample.quantities[name], scene.region.get(name), limit)
        except (TypeError, ValueError):  # the page says what is wrong with the region
            ends = controls.span(sample.quantities[name], None, limit)
        return [
            *widgets,
            controls.choice("limited", "", list(sample.quantities), name, turn_to),
            ends,
            layout.buttons(
                controls.checkbox(
                    "zoom", "Zoom to it", scene.zoom, lambda on: self._set("selection", zoom=on)
                ),
                layout.button("Clear", lambda: self._set(None, region={}, mode=None, zoom=False)),
            ),
        ]

    def _prior(self, scene: Scene) -> list[Any]:
        explorer, sample, name, verdict = (
            self._explorer,
            scene.sample,
            self._adjusted,
            self._view.verdict,
        )
        assert name is not None
        verdict.watch([])
        if sample.obstacle is not None:
            return [
                layout.heading("Prior"),
                layout.text(f'<p class="quiet">{escape(sample.obstacle)}</p>'),
            ]

        def adjust(settings: Settings, other_widgets: bool) -> None:
            self._set(None if other_widgets else "prior", priors=explorer.priors | {name: settings})

        def turn_to(other: str) -> None:
            self._adjusted = other
            explorer.param.trigger("priors")

        adjustable = sample.adjustable(name)
        try:
            sliders = controls.prior(adjustable, scene.priors.get(name, {}), verdict, adjust)
        except (KeyError, TypeError, ValueError):  # the page says what is wrong with the settings
            sliders = controls.prior(adjustable, {}, verdict, adjust)
        return [
            layout.heading("Prior"),
            controls.choice("adjusted", "", list(sample.layer.free), name, turn_to),
            *sliders,
            layout.button("Reset all priors", lambda: self._set(None, priors={})),
        ]

    def _normalised(self, scene: Scene) -> list[Any]:
        words = "Every model has a normalised prior, if only within its function"

        def tick(on: bool) -> None:
            self._set("normalised", normalised=on)

        return [controls.checkbox("normalised", words, scene.normalised, tick)]
