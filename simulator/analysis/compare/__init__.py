"""Whether one version of a bot is better than another. docs/rules.md gives the method."""
