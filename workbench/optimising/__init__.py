"""Best fits and profile likelihoods."""

from workbench.optimising.entry import maximise, profile

__all__ = ["maximise", "profile"]
