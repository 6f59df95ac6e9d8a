"""The Gaussian mixture, its covariance forms, and the placing and fitting of components."""

from workbench.engine.mixture.covariances import Diagonal, Full, Isotropic, LowRank
from workbench.engine.mixture.mixture import Mixture

__all__ = ["Diagonal", "Full", "Isotropic", "LowRank", "Mixture"]
