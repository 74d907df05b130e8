"""The scenario: its keys, how it is read, and what is checked before any request."""
