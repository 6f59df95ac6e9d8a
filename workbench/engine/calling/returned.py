"""Read the arrays of other libraries, without importing those."""

from typing import Any

import numpy as np

from workbench._typing import Array


def detached(value: Any) -> Any:
    """A PyTorch tensor as a NumPy array, whatever its device and gradient. Others as they are."""
    if not (hasattr(value, "detach") and hasattr(value, "requires_grad")):
        return value
    tensor = value.detach().cpu()
    return (tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy()


def real_numbers(value: Any) -> Array:
    """A copy as floats, with NaN where it is masked. Raises an error that says what is amiss."""
    if isinstance(value, list) and not all(isinstance(item, float) for item in value):
        return np.array([real_numbers(item) for item in value])
    value = detached(value)
    try:
        # Without this, NumPy would drop a unit such as km / m, and its factor with it.
        if hasattr(value, "to_value") and hasattr(value, "unit"):  # astropy
            value = value.to_value("")
        elif hasattr(value, "m_as"):  # Pint
            value = value.m_as("")
    except (TypeError, ValueError):
        unit = value.unit if hasattr(value, "unit") else value.units
        raise TypeError(
            f"it has the unit {unit}, and a log density has none. Divide each residual by its "
            "error, and a quantity by its unit before taking its logarithm"
        ) from None
    if hasattr(value, "unmasked"):  # astropy's own masked arrays
        value = np.ma.array(value.unmasked, mask=value.mask)
    kind = np.asarray(value).dtype.kind
    if value is None or kind in "cSUMm":
        reasons = {"c": "it is complex: take its real part", "O": "it may lack a return statement"}
        raise TypeError(reasons.get(kind, "it is not a number"))
    if np.ma.isMaskedArray(value):
        return np.array(np.ma.filled(value.astype(float), np.nan))
    return np.asarray(value).astype(float)
