"""Imported first, so that a missing library is reported with the way to install it."""

from workbench.engine.results.optional import require

for _library in ("jax", "blackjax", "optax"):
    require(_library, "baselines")
