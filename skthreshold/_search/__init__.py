"""From labels and scores to counts at cuts, and from those to one cut."""
