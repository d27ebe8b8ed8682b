"""Correlation between records, and its significance."""
