"""The web app of `doppelsim serve`. docs/web.md describes it."""
