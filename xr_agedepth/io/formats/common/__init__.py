"""What the readers of exported ensembles share."""
