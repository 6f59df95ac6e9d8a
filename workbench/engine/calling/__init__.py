"""Calling the function and checking what it returns: all that a worker process has to import."""
