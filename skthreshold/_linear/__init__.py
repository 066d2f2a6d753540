"""A linear model on any surrogate loss."""
