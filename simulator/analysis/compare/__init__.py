"""Whether one version of a bot is better than another. docs/compare.md gives the method."""
