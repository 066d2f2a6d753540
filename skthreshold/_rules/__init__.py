"""The kinds of decision: each file has a rule and the way it is chosen."""
