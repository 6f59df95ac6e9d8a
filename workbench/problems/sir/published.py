"""The series that the paper fits."""

from dataclasses import replace

import numpy as np

from workbench.problems.sir.cases import Cases, read

_DAYS, _STRIDE, _HALF_WEEK = 21, 2, 3


def paper_series(*, real_dates: bool = True) -> Cases:
    """Centred 7-day means of England's cases, for every second day from 1 to 21 March 2020.

    The first means are over fewer days, as none reaches back into February. They are not whole
    numbers, and so need `noise="poisson"`.

    Parameters
    ----------
    real_dates
        False gives the reading with which the published fit is reproduced: the 11 values lie one
        day apart, and the first marks time 0. It has no infections behind it, so it is left out.
    """
    raw = read(end="2020-03-24")
    kept = np.arange(0, _DAYS, _STRIDE)
    weeks = [raw.counts[max(day - _HALF_WEEK, 0) : day + _HALF_WEEK + 1] for day in kept]
    means = np.array([week.mean() for week in weeks])
    if real_dates:
        return replace(raw, dates=raw.dates[kept], counts=means)
    return replace(raw, dates=raw.dates[1 : len(kept)], counts=means[1:])
