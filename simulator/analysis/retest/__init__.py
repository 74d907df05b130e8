"""A retest: `baseline` takes what it needs from the old run, and `verdicts` holds the new run against that."""
