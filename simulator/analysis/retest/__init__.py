"""A retest: `baseline` reads the old run, and `verdicts` holds the new run against that."""
