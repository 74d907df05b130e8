"""The clock, the event loop, and waiting."""
