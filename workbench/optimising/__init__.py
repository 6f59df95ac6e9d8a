"""Best fits and profile likelihoods."""

from workbench.optimising.answers import Maximum, Profile
from workbench.optimising.entry import maximise, profile

__all__ = ["Maximum", "Profile", "maximise", "profile"]
