"""The protocols that bots speak."""
