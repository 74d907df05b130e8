"""Counts, shares and timings, from the tables."""
