"""The readers of ensembles, one for each format."""
