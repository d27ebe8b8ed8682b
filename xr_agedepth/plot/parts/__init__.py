"""What the figures share: panels, labels, colours and ways to draw quantiles."""
