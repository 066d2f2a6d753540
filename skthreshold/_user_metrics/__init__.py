"""Users' functions and scorers, presented as metrics."""
