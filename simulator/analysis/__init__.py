"""Figures computed from the tables of a run, with polars."""
