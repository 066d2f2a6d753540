"""Reading off a fitted model how its training distorted its outputs."""
