"""Runs of rbacon and rplum."""

from xr_agedepth.io.formats.bacon.reader import read, recognise

__all__ = ["read", "recognise"]
