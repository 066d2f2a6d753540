"""The public estimators that wrap a model or its scores."""
