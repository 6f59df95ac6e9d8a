"""The methods that can enter the race, each at its defaults and from the same window."""

from dataclasses import dataclass
from importlib.util import find_spec

from workbench.engine.results.figures.conventions import INK, PALETTE
from workbench.explorers.code import Call
from workbench.explorers.subjects import Subject
from workbench.plots.race import Style

INSTALL = 'python -m pip install ".[baselines]"'

# Components along each axis, on a line and in a plane.
_FINE, _COARSE = {1: 100, 2: 30}, {1: 20, 2: 5}
_LINE_DRAWS_PER_COMPONENT = 100
_BLUE, _ORANGE, _GREEN, _PINK, _AMBER, _SKY = PALETTE
_VIOLET, _BROWN, _OLIVE, _WINE = "#6a3d9a", "#8c510a", "#999933", "#882255"


@dataclass(frozen=True)
class RaceMethod:
    """`corrects` names the method whose run this one reweights, instead of running itself."""

    path: str
    style: Style
    corrects: str | None = None

    @property
    def is_baseline(self) -> bool:
        return self.path.startswith("wb.baselines.")

    def call(self, subject: Subject) -> Call:
        """The automatic sampler alone is not told where to look."""
        bounds = [tuple(pair) for pair in subject.window.tolist()]
        if self.path == "wb.Automatic":
            return Call(self.path)
        if self.path == "wb.WGMA":
            fine = Call("wb.Mixture.grid", bounds, _FINE[len(bounds)]).named("fine")
            draws = _LINE_DRAWS_PER_COMPONENT if len(bounds) == 1 else None
            return Call(self.path, fine, draws_per_component=draws)
        coarse = Call("wb.Mixture.grid", bounds, _COARSE[len(bounds)]).named("coarse")
        return Call(self.path, start=coarse) if self.is_baseline else Call(self.path, coarse)


def _baseline(name: str, label: str, colour: str, marker: str) -> RaceMethod:
    return RaceMethod(f"wb.baselines.{name}", Style(label, colour, marker))


# In running order. Those that need no compilation come first.
RACE_METHODS = {
    "wgma": RaceMethod("wb.WGMA", Style("WGMA", _SKY, "circle")),
    "corrected": RaceMethod("wb.WGMA", Style("WGMA, corrected", _BLUE, "circle"), corrects="wgma"),
    "lma": RaceMethod("wb.LMA", Style("LMA", _AMBER, "circle")),
    "emgma": RaceMethod("wb.EMGMA", Style("EM-GMA", _GREEN, "circle")),
    "automatic": RaceMethod("wb.Automatic", Style("Automatic", INK, "circle")),
    "mh": _baseline("MH", "MH", _BROWN, "square"),
    "hmc": _baseline("HMC", "HMC", _VIOLET, "square"),
    "nuts": _baseline("NUTS", "NUTS", _PINK, "square"),
    "lmc": _baseline("LMC", "LMC", _OLIVE, "square"),
    "mean_field": _baseline("MeanFieldVI", "Mean-field VI", _WINE, "triangle"),
    "gmadvi": _baseline("GMADVI", "GM-ADVI", _ORANGE, "triangle"),
    "sadvi": _baseline("SADVI", "S-ADVI", _OLIVE, "triangle"),
    "bvi": _baseline("BVI", "BVI", _VIOLET, "triangle"),
    "svgd": _baseline("SVGD", "SVGD", _ORANGE, "diamond"),
    "evi": _baseline("EVI", "EVI", _WINE, "diamond"),
}
BASELINES = [name for name, method in RACE_METHODS.items() if method.is_baseline]
MIXTURES = [name for name in RACE_METHODS if name not in BASELINES]


def baselines_installed() -> bool:
    """Found without importing them, which takes seconds."""
    return all(find_spec(library) for library in ("jax", "blackjax", "optax"))
