"""Held-out scores from any classifier."""
