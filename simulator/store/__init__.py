"""The run folder: manifest, journal and Parquet tables."""
