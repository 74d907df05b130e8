"""Whether one version of a bot is better than another. docs/compare.md gives the method."""

from simulator.analysis.compare.result import compare_runs

__all__ = ["compare_runs"]
