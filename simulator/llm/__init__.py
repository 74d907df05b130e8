"""The client for the model that plays personas, writes them and judges, and the reader of its replies."""
