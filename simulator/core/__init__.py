"""Plain records and small parts that every layer uses."""
