"""What is wrong with the bot. `find` has the entry points, and `kind` says what a kind of finding does."""
