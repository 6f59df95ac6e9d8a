"""Distances between samples."""

from workbench.metrics.binned import BinnedReference

__all__ = ["BinnedReference"]
