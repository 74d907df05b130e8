"""Whether the bot's answers are right."""
