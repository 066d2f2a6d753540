"""Choosing a cut for each subgroup, all together."""
