"""A model of the log-likelihood that is fitted to the archive, and checked on fresh evaluations."""
