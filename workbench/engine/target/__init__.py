"""The user's function: calling it, checking what it returns, and counting."""

from workbench.engine.target.target import Target

__all__ = ["Target"]
