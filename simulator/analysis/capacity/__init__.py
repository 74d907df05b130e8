"""Which steps of a capacity search held."""
