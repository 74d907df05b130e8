"""An expense claim with two Human Input forms: the claimant confirms it, and a manager decides."""
