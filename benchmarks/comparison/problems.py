"""The problems of the comparison, cheapest first."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from comparison import eprv3, examples, posteriordb
from workbench.problems.challenges import Challenge


@dataclass(frozen=True)
class Problem:
    """`file` names any upstream data. `reference` computes the answer where none is exact."""

    title: str
    build: Callable[..., Challenge]
    file: str | None = None
    reference: Callable[..., dict] | None = None

    def paths(self, folder: Path) -> list[Path]:
        return [folder / self.file] if self.file else []

    def load(self, folder: Path) -> Challenge:
        return self.build(*self.paths(folder))


PROBLEMS = {
    "shells": Problem("Gaussian shells, 2-D", examples.shells),
    "funnel": Problem("Funnel, 2-D", examples.funnel),
    "kilpisjarvi": Problem("Kilpisjärvi, 3-D", posteriordb.kilpisjarvi, "kilpisjarvi_mod.json"),
    "eight_schools": Problem("Eight schools, 10-D", posteriordb.eight_schools),
    "rosenbrock": Problem("Rosenbrock, 10-D", examples.rosenbrock),
    "lynx_hare": Problem(
        "Lynx and hare, 8-D", posteriordb.lynx_hare, reference=posteriordb.lynx_hare_reference
    ),
    "spike": Problem("Spike on a slab, 10-D", examples.spike),
    **{
        f"planet_{number}": Problem(
            f"EPRV3 set {number}, 7-D", partial(eprv3.one_planet, number), file, eprv3.reference
        )
        for number, file in {1: None, 4: "rvs_0004.txt", 5: "rvs_0005.txt"}.items()
    },
}
