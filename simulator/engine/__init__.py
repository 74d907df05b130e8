"""The turn loop, and the load shapes that drive it."""
