"""Find the modes of a target by many quasi-Newton climbs, evaluated together in batches."""
