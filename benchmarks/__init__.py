"""doppelsim's own cost and timing error, beside its peers. Run `python -m benchmarks --help`."""
