"""The estimators, one to a module."""
