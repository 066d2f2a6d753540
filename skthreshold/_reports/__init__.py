"""What a decision did and will do, as values that print as tables."""
