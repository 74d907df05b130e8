"""Which nodes and branches of a Dify app a run reached."""
