"""The plan: a pure function of the scenario, the seed and the conversation number."""
