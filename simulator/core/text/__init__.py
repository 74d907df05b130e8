"""Text as servers and models really write it."""
