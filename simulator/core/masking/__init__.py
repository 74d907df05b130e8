"""Keeps keys and personal data out of what is stored, shown or sent."""
