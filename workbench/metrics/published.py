"""The five distances as the tri-modal tables of Huang (2025) compute them."""

import numpy as np
from scipy.special import rel_entr

from workbench._typing import Array
from workbench.metrics.marginals import kolmogorov_smirnov, wasserstein
from workbench.metrics.mmd import mmd_squared
from workbench.metrics.samples import Sample, paired

_BINS = 60
_ADDED_MASS = 1e-10


def published_distances(sample: Sample, reference: Sample) -> dict[str, float]:
    """Scores on a line by the paper's conventions, to set beside its Tables 2 and 3.

    To judge a sampler use `Reference`, from which three of these differ:

    - `mmd_squared` is biased, with a bandwidth of 1.
    - `total_variation` has 60 bins over the reference's range, and ignores draws outside it. It is
      1 if that leaves none.
    - `kl_divergence` has 60 bins over the joint range, with 1e-10 added to each. A draw in a bin
      that the reference missed then costs about 20 nats.

    Examples
    --------
    >>> published_distances([0.0, 1.0, 50.0], [0.0, 1.0])["total_variation"]
    0.0
    """
    rows, trusted = paired(sample, reference)
    if trusted.shape[1] != 1:
        raise ValueError(f"These scores need one column of draws, not {trusted.shape[1]}.")
    inside, expected = (_shares(each, trusted) for each in (rows, trusted))
    both = np.vstack([rows, trusted])
    padded, expected_padded = (_shares(each, both, _ADDED_MASS) for each in (rows, trusted))
    return {
        "kolmogorov_smirnov": kolmogorov_smirnov(rows, trusted),
        "wasserstein": wasserstein(rows, trusted),
        "mmd_squared": mmd_squared(rows, trusted, bandwidth=1, biased=True),
        "total_variation": float(np.abs(inside - expected).sum() / 2) if inside.any() else 1.0,
        "kl_divergence": float(rel_entr(padded, expected_padded).sum()),
    }


def _shares(rows: Array, span: Array, added: float = 0.0) -> Array:
    """Each bin's share of the rows within the range of `span`: all zero if there are none."""
    masses = np.histogram(rows, _BINS, (span.min(), span.max()))[0] / len(rows) + added
    return masses / (masses.sum() or 1.0)
