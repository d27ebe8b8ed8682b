"""Checks and readers of arguments, each written once, so that every call has the same rules."""
