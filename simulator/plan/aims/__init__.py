"""Which inputs and words lead a conversation down each branch of a Dify app."""
