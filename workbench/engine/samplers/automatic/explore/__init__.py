"""Find the mass that the fit lacks."""
