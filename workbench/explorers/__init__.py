"""Panel Viewers, shown alike by `panel serve apps/` and as the last line of a notebook cell."""

from workbench.explorers.wgma import WGMAExplorer

__all__ = ["WGMAExplorer"]
