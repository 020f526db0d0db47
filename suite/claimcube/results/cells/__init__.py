"""Decide which cells run where, and store their results."""
