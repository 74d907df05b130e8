"""doppelsim: many personas talk to a chatbot at once."""
