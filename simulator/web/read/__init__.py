"""Reading stored runs: the list, a run's page, and what can be done from there."""
