"""Whole conversations, picked and searched for reading."""
