"""The public functions on labels, scores and predictions."""
