"""Sample a PyMC model."""

from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.engine.results import Result
from workbench.engine.results.optional import require
from workbench.engine.target import Target

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["from_pymc", "to_xarray"]


def from_pymc(model: Any = None) -> Target:
    """The posterior of a PyMC model, by default that of the enclosing `with`, as a target.

    The free variables are the parameters, with their own names, shapes and constrained values.
    Observed variables and potentials make up the likelihood, and deterministics are extras. The
    target keeps the data as they are now, whatever `set_data` does later.
    """
    model = _checked(model)
    from workbench.integrations.models.pymc_model import PyMCModel
    from workbench.integrations.models.target import target_of

    return target_of(PyMCModel(model))


def to_xarray(result: Result, model: Any = None) -> "xr.Dataset":
    """`result.to_xarray()`, with the dims and coords of the PyMC model that was sampled."""
    model, dataset = _checked(model), result.to_xarray()
    for name, dims in model.named_vars_to_dims.items():
        if name in dataset:
            own = dataset[name].dims
            named = [new or old for old, new in zip(own[2:], dims, strict=True)]
            dataset[name] = [*own[:2], *named], dataset[name].values
    labelled = {dim: labels for dim, labels in model.coords.items() if labels is not None}
    return dataset.assign_coords({d: np.array(labelled[d]) for d in dataset.dims if d in labelled})


def _checked(model: Any) -> Any:
    pm = require("pymc", "pymc")
    if model is not None and not isinstance(model, pm.Model):
        raise TypeError(f"model must be a pymc.Model, not {model!r:.80}.")
    return pm.modelcontext(model)
