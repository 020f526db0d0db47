"""Verdicts: how they are reached, recorded and compared with the record."""
