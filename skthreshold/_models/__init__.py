"""Training any classifier in folds, and reading its scores."""
