"""Whole runs: set-up, workers, and what happens at the end."""
