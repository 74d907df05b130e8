"""Readers of the files that users write: YAML, JSON, CSV, Excel and Parquet."""
