"""From distorted outputs to real probabilities."""
