"""Best fits and profile likelihoods."""

from workbench.engine.optimising.answers import Maximum, Profile
from workbench.engine.optimising.entry import maximise, profile

__all__ = ["Maximum", "Profile", "maximise", "profile"]
