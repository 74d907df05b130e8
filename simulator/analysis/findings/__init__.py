"""What is wrong with the bot. `find` has the entry points, and `rule` says how to add a kind."""
