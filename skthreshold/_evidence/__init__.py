"""Held-out rows: what their labels and scores mean, and what is kept of them."""
