"""A screen of past lines: read from a table, or simulated as in the paper."""

from dataclasses import dataclass, replace
from typing import Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from workbench import reading
from workbench._checks import check_count, check_fits_in_memory, check_range
from workbench._typing import Array, Seed
from workbench.engine.mixture import Full, Mixture
from workbench.errors import DataError, warn
from workbench.problems.dose_design.curves import Wells
from workbench.problems.dose_design.prior import Prior, checked_doses
from workbench.reading import FileOptions, Label, Number, Source

PAPER_DOSES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
PAPER_NEW_LINE = "CL_0001"

_SURELY_A_PERCENTAGE = 10

# The two equally likely kinds of line: intercept and slope, on log dose that is not centred.
_KIND_MEANS = np.array([[-1.0, 6.0], [0.5, 3.0]])
_KIND_VARIANCES = np.array([[0.25, 0.5], [0.15, 0.4]])


@dataclass(frozen=True, eq=False)
class Screen:
    """The number of `wells` and how many `responded`, as (lines, doses). A gap has no wells."""

    lines: tuple[str, ...]
    doses: Array
    wells: Array
    responded: Array

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def centre(self) -> float:
        """The mean log dose."""
        return float(np.log(self.doses).mean())

    def outcome(self, line: str) -> tuple[Array, Array]:
        """One line's wells and responses at each dose."""
        row = self._row(line)
        return self.wells[row], self.responded[row]

    def without(self, line: str) -> Self:
        """The other lines, on the same doses."""
        row = self._row(line)
        return replace(
            self,
            lines=self.lines[:row] + self.lines[row + 1 :],
            wells=np.delete(self.wells, row, axis=0),
            responded=np.delete(self.responded, row, axis=0),
        )

    def binarised(self) -> Self:
        """As in the paper: one outcome for each dose, which is 1 if at least half responded."""
        tested = self.wells > 0
        majority = tested & (2 * self.responded >= self.wells)
        return replace(self, wells=tested.astype(int), responded=majority.astype(int))

    def distinct(self) -> tuple[Wells, Array]:
        """Each distinct record once, with its tested doses first; and each line's record."""
        both = np.stack([self.wells, self.responded], axis=1)
        records, index = np.unique(both, axis=0, return_inverse=True)
        tested = records[:, 0] > 0
        order = np.argsort(~tested, axis=1, kind="stable")[:, : tested.sum(axis=1).max()]
        count, responded = np.take_along_axis(records, order[:, None], axis=2).swapaxes(0, 1)
        return Wells(np.log(self.doses)[order] - self.centre, count, responded), index.ravel()

    def _row(self, line: str) -> int:
        if str(line) not in self.lines:
            raise ValueError(f"There is no line {line!r}. The first few are {self.lines[:5]}.")
        return self.lines.index(str(line))


def population(doses: ArrayLike = PAPER_DOSES) -> Prior:
    """The distribution from which `simulate` draws its curves: the prior that cannot be beaten."""
    levels = checked_doses(doses)
    centre = float(np.log(levels).mean())
    shear = np.array([[1.0, centre], [0.0, 1.0]])
    covariances = (shear * _KIND_VARIANCES[:, None, :]) @ shear.T
    return Prior(Mixture(_KIND_MEANS @ shear.T, Full(covariances)), levels, centre)


def simulate(
    lines: int = 60, *, doses: ArrayLike = PAPER_DOSES, wells: int = 3, seed: Seed = 42
) -> tuple[Screen, Array]:
    """A screen with `wells` at each dose, and each line's true curve. By default the paper's."""
    truth, rng = population(np.unique(doses)), np.random.default_rng(seed)
    shape = len(truth.doses), check_count("wells", wells)
    curves, responded = [], []
    # Line by line and slope first, which is the order that gives the paper's table.
    for _ in range(check_count("lines", lines)):
        kind = int(rng.random() >= 0.5)
        noise = rng.standard_normal(2)[::-1]
        intercept, slope = _KIND_MEANS[kind] + np.sqrt(_KIND_VARIANCES[kind]) * noise
        curves.append(np.array([intercept + slope * truth.centre, slope]))
        responded.append(rng.binomial(1, truth.chances(curves[-1])[:, None], shape).sum(axis=1))
    names = tuple(f"CL_{number:04}" for number in range(1, len(curves) + 1))
    screen = Screen(names, truth.doses, np.full_like(responded, wells), np.array(responded))
    return screen, np.array(curves)


def read(
    data: "Source | None" = None,
    *,
    line: str = "line",
    dose: str = "dose",
    outcome: str = "outcome",
    wells: str | None = None,
    viability: str | None = None,
    threshold: float = 0.5,
    **options: Unpack[FileOptions],
) -> Screen:
    """A table of past lines, with a row per well or per dose. By default the paper's 60 lines.

    Rows of one line at one dose are replicates, and are added up. Lines may have different doses.

    Parameters
    ----------
    line, dose
        The columns of the line's name and of the dose, which is above 0 and in any one unit.
    outcome
        The column that is 1 where the well responded and 0 where it did not.
    wells
        A column of numbers of wells. `outcome` then counts those that responded.
    viability, threshold
        A column of measurements that takes the place of `outcome`: a well responded if its value
        is at most `threshold`. For percentages, pass `threshold=50`.
    """
    if data is None:
        if options or wells or viability or (line, dose, outcome) != ("line", "dose", "outcome"):
            raise TypeError("Options for columns and files need data: the default is simulated.")
        return simulate()[0]
    if wells is not None and viability is not None:
        raise TypeError("A viability is that of one well, so give wells or viability, not both.")
    columns: dict[str, Label | Number] = {"line": Label(line), "dose": Number(dose, above=0)}
    if viability is None:
        columns["outcome"] = Number(outcome, at_least=0, whole=True)
    else:
        columns["viability"] = Number(viability)
    if wells is not None:
        columns["wells"] = Number(wells, at_least=1, whole=True)
    table = reading.read(data, columns, min_rows=2, **options)
    count = table["wells"] if wells is not None else np.ones(len(table))
    if viability is None:
        responded = table["outcome"]
    else:
        responded = table["viability"] <= check_range("threshold", threshold)
    for row in np.flatnonzero(responded > count).tolist():
        cause = f"{responded[row]:g} is more than the {count[row]:g} tested in this row."
        hint = "" if wells else " If it is a count, name the column of totals with wells=."
        raise table.error(row, "outcome", cause + hint)
    if not 0 < responded.sum() < count.sum():
        hint = f" Check the threshold, which is {threshold:g}." if viability else ""
        which = "every" if responded.any() else "no"
        raise DataError(f"{table.origin}: {which} well responded, so it shows no curve.{hint}")
    if viability and threshold <= 1 and (top := table["viability"].max()) > _SURELY_A_PERCENTAGE:
        message = (
            f"{table.origin}: {viability!r} reaches {top:g}, but the threshold is {threshold:g}. "
            "For percentages, pass threshold=50."
        )
        warn(message)
    names, rows = np.unique(table["line"], return_inverse=True)
    doses, places = np.unique(table["dose"], return_inverse=True)
    if len(doses) < 2:
        raise DataError(f"{table.origin}: every dose is {doses[0]:g}. A slope needs at least two.")
    remedy = "Round the doses, so that lines share them."
    check_fits_in_memory("The table of lines by doses", 100.0 * len(names) * len(doses), remedy)
    totals = np.zeros((len(names), len(doses), 2), int)
    np.add.at(totals, (rows, places), np.column_stack([count, responded]).astype(int))
    return Screen(tuple(map(str, names)), doses, totals[..., 0], totals[..., 1])
