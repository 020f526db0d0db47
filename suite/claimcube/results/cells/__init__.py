"""Cells: their keys, their cache and the workers that run them."""
