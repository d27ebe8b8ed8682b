"""Many records: stacking them, their composite and their principal components."""
