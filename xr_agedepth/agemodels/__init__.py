"""What makes an ensemble from raw dates."""
