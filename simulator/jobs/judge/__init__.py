"""The scorer: a model puts checks to a stored run, and no answer is paid for twice."""
