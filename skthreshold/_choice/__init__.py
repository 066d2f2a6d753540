"""From counts and a goal to a cut, with its guarantee and its error bars."""
