"""One module for each feature. The server adds the `routes` of every module here."""
