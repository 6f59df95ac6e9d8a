"""The parts of surrogate.py."""
