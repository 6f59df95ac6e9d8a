"""Adapters for the packages in which users write and run their models."""
