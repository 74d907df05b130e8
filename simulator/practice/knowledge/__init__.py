"""An HR help desk that searches its documents, with bugs that can be switched on."""
