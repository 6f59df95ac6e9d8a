"""Sample a NumPyro model."""

from collections.abc import Callable
from typing import Any

from workbench.engine.results.optional import require
from workbench.engine.target import Target


def from_numpyro(model: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Target:
    """The posterior of `model(*args, **kwargs)`, as a target for `wb.sample`.

    The latent sites are the parameters, with their own names, shapes and constrained values.
    Observed sites and factors make up the likelihood, and deterministic sites are extras. The model
    runs in double precision, whatever JAX's own setting is.
    """
    require("numpyro", "numpyro")
    from workbench.integrations.models.numpyro_model import NumPyroModel
    from workbench.integrations.models.target import target_of

    if not callable(model):
        raise TypeError(
            f"model must be the function itself, not {model!r:.80}. Its arguments follow it, as in "
            "wb.from_numpyro(model, x, y=y)."
        )
    return target_of(NumPyroModel(model, args, kwargs))
