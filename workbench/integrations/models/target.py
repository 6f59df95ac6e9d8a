"""A model as a `Target`."""

from typing import Any

from workbench._typing import Array
from workbench.engine.target import Target
from workbench.errors import warn
from workbench.integrations.models.prior import prior_of
from workbench.integrations.models.sites import FlatModel


class _Likelihood:
    def __init__(self, model: FlatModel) -> None:
        self.model = model

    def __call__(self, x: Array) -> Any:
        values, *extras = self.model.likelihood(x)
        named = dict(zip(self.model.extra_names, extras, strict=True))
        return (values, named) if named else values


def target_of(model: FlatModel) -> Target:
    if not model.sites:
        raise ValueError("The model has no latent variable, so there is nothing to sample.")
    if improper := [site.name for site in model.sites if site.guess is not None]:
        warn(
            f"The prior of {', '.join(improper)} is improper, or cannot be drawn from. The search "
            "for modes stays near the initial values. Unless that density is normalised, "
            "log_evidence is no evidence, and cannot compare models. Give a proper prior for that."
        )
    return Target(_Likelihood(model), prior_of(model), vectorized=True)
