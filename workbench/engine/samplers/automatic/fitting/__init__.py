"""Fit a warped Gaussian mixture to the draws in the archive."""
