"""The Gaussian mixture, its covariance forms, and the placing and fitting of components."""

from workbench.mixture.covariances import Diagonal, Full, Isotropic, LowRank
from workbench.mixture.mixture import Mixture

__all__ = ["Diagonal", "Full", "Isotropic", "LowRank", "Mixture"]
