"""One HTTP exchange with a bot, whatever its protocol."""
