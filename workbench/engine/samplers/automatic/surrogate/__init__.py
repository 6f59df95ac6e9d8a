"""A model of the log-likelihood that is fitted to the ledger, and checked on fresh evaluations."""
