"""Rerun the notebooks, and gather what they found. A notebook reports through these functions."""

from workbench.reproduce.findings import claim, report

__all__ = ["claim", "report"]
