"""The Python behind "Show code". It is only ever shown."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench.viewer.scene import CAPTION_STYLE, Scene

_WIDTH = 88
_HELPERS = ("posterior_so_far", "select", "selected_part", "selected_probability")


def script(scene: Scene) -> str:
    """It leaves `posterior`, `probability`, `error`, `draws`, `figure` and `ranking`."""
    parts = [_results(scene), _posterior(scene), _figure(scene), _ranking(scene), _page(scene)]
    body = "\n\n".join("\n".join(lines) for lines in parts if lines)
    used = ", ".join(name for name in _HELPERS if f"{name}(" in body)
    imports = ["import numpy as np"] * ("np." in body)
    imports += ["from scipy import stats"] * ("stats." in body)
    imports += ["import workbench as wb"] * ("wb." in body)
    imports += [f"from workbench.viewer import {used}"] * bool(used)
    return "\n".join([*imports, "", body]).lstrip()


def _results(scene: Scene) -> list[str]:
    lines = []
    for sample in scene.samples:
        variable = scene.variable(sample)
        if sample.source is not None:
            lines.append(f"{variable} = {sample.source}")
        elif scene.others:
            lines.append(f"# {variable} is the result shown as {sample.name!r}.")
        else:
            lines.append(f"# {variable} is the result that you explored.")
        if sample.given.correction is not None:
            lines.append(f"{variable} = {variable}.corrected()")
    return lines


def _posterior(scene: Scene) -> list[str]:
    lines, present = [], scene.variable(scene.sample)
    if scene.selecting:
        arguments = [present, _literal(scene.region)] if scene.region else [present]
        arguments += [] if scene.mode is None else [f"mode={scene.mode}"]
        lines, present = [_call("posterior = select", arguments)], "posterior"
    if scene.prior:
        entries = "".join(f"    {name!r}: {each.code()},\n" for name, each in scene.prior.items())
        lines += [f"prior = {{\n{entries}}}", f"posterior = {present}.reweighted(prior)"]
    lines = lines or [f"posterior = {present}"]
    lines += ["probability, error = selected_probability(posterior)"] * scene.selecting
    return [*lines, "draws = posterior.to_dataframe()", "print(posterior.summary())"]


def _figure(scene: Scene) -> list[str]:
    first, *rest = scene.legend
    lines = ["part = selected_part(posterior)"] * ("part" in scene.legend)
    lines.append(_call(f"figure = {first}.plot", [*rest, *_keywords(scene.plot_options)]))
    if scene.caption:
        pieces = "".join(f"    {line!r}\n" for line in scene.caption.splitlines(keepends=True))
        lines.append(f"caption = (\n{pieces})")
        lines.append(_call("figure.text", ["s=caption", *_keywords(CAPTION_STYLE)]))
    return [*lines, "figure.savefig('posterior.pdf', bbox_inches='tight')"]


def _ranking(scene: Scene) -> list[str]:
    if not scene.others or all(each.result.log_evidence is None for each in scene.samples):
        return []
    names = {each.name: scene.variable(each) for each in scene.samples}
    names[scene.sample.name] = "posterior"
    models = ", ".join(f"{name!r}: {variable}" for name, variable in names.items())
    return [
        _call("ranking = wb.compare", [f"{{{models}}}", *["normalised=True"] * scene.normalised])
    ]


def _page(scene: Scene) -> list[str]:
    first, *rest = map(scene.variable, scene.samples)
    settings: dict[str, Any] = {}
    if rest:
        settings = {"legend": [each.name for each in scene.samples], "focus": scene.sample.name}
    settings |= {"parameters": list(scene.parameters), "region": scene.region, "mode": scene.mode}
    settings |= {"priors": {name: scene.priors[name] for name in scene.prior}}
    settings |= {"zoom": scene.zoom, "normalised": scene.normalised}
    changed = {key: value for key, value in settings.items() if value or type(value) is int}
    call = _call(f"explorer = {first}.explore", [*rest, *_keywords(changed)])
    return ["# This page again, for a notebook to show, or for explorer.show().", call]


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        items = ", ".join(map(_literal, value))
        return f"({items})" if isinstance(value, tuple) and len(value) > 1 else f"[{items}]"
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return repr(value).replace("inf", "np.inf")
    plain = value is None or isinstance(value, int | str)
    return repr(value if plain else str(value))


def _keywords(values: Mapping[str, Any]) -> list[str]:
    return [f"{key}={_literal(value)}" for key, value in values.items()]


def _call(start: str, arguments: list[str]) -> str:
    line = f"{start}({', '.join(arguments)})"
    listed = "".join(f"    {argument},\n" for argument in arguments)
    return line if len(line) <= _WIDTH else f"{start}(\n{listed})"
