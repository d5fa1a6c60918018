"""Fit the cognitive models to people: final estimates, running estimates, and conditioning."""
