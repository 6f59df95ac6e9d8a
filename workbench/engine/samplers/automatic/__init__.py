"""The automatic sampler: scout, climb, fit in rounds, pool the draws, and judge them."""
