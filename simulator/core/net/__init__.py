"""The network stack that the clients for the bot and for the model share."""
