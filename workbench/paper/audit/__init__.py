"""The audit of the paper's samplers: a search for mass that their final draws cannot reach."""
