"""The measurements, and the sums over each county that the model depends on."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self, Unpack

import numpy as np

from workbench import reading
from workbench._typing import Array
from workbench.problems.datasets import split_rows, table_path
from workbench.reading import FileOptions, Label, Number, Source

_ACTIVITY_OFFSET = 0.1


class Totals(NamedTuple):
    """By county, the `homes` and the `means` of (floor, log radon); and the scatter about those."""

    homes: Array
    means: Array
    scatter: Array


@dataclass(frozen=True, eq=False)
class Survey:
    """For each home its `county`, as an index into `counties` and `log_uranium`, and its values."""

    counties: tuple[str, ...]
    log_uranium: Array
    county: np.ndarray
    floor: Array
    log_radon: Array

    def __len__(self) -> int:
        return len(self.county)

    def split(self, test_share: float = 0.2, seed: int = 111) -> tuple[Self, Self]:
        """Training and test homes, by default the paper's. Both keep every county."""
        training, test = (
            replace(
                self,
                county=self.county[rows],
                floor=self.floor[rows],
                log_radon=self.log_radon[rows],
            )
            for rows in split_rows(len(self), test_share, seed)
        )
        return training, test

    def totals(self) -> Totals:
        values = np.column_stack([self.floor, self.log_radon])
        homes = np.bincount(self.county, minlength=len(self.counties)).astype(float)
        means = np.zeros((len(homes), 2))
        np.add.at(means, self.county, values / homes[self.county, None])
        offsets = values - means[self.county]
        return Totals(homes, means, offsets.T @ offsets)


def read(
    data: "Source | None" = None,
    *,
    county: str = "county",
    floor: str = "floor",
    log_uranium: str = "log_uranium",
    log_radon: str = "log_radon",
    activity: str | None = None,
    **options: Unpack[FileOptions],
) -> Survey:
    """A table with a row per home: by default the 919 of Minnesota.

    Parameters
    ----------
    county, floor, log_uranium, log_radon
        The columns of the group, a predictor of the row, a predictor of the group, and the outcome.
    activity
        A column of raw measurements, whose log(activity + 0.1) takes the place of `log_radon`.
    """
    columns = {
        "county": Label(county),
        "floor": Number(floor),
        "log_uranium": Number(log_uranium),
        **(
            {"log_radon": Number(log_radon)}
            if activity is None
            else {"activity": Number(activity, at_least=0)}
        ),
    }
    source = table_path("radon_minnesota") if data is None else data
    table = reading.read(source, columns, min_rows=5, **options)  # type: ignore[arg-type]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(table["county"].tolist()))}
    index = np.array([numbers[name] for name in table["county"]])
    first = np.unique(index, return_index=True)[1]
    uranium = table["log_uranium"]
    for row in np.flatnonzero(~np.isclose(uranium, uranium[first][index], rtol=1e-9)).tolist():
        earlier = first[index[row]]
        cause = f"{uranium[row]} differs from {uranium[earlier]} in row {table.row(earlier)}"
        raise table.error(row, "log_uranium", f"{cause}. The homes of a county share one value.")
    if activity is None:
        outcome = table["log_radon"]
    else:
        outcome = np.log(table["activity"] + _ACTIVITY_OFFSET)
    return Survey(tuple(numbers), uranium[first], index, table["floor"], outcome)
