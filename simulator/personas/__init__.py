"""Where the user side of a conversation comes from."""
