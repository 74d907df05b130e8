"""A retest: `baseline` reads the old run, and `outcomes` holds the new run against that."""
