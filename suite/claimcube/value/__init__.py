"""The value language: a small subset of xarray that is parsed, never executed."""
