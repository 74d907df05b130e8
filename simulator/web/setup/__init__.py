"""The form of a set-up, and its way to and from a scenario."""
