"""Benchmarks of our code beside its alternatives, for the claims in the folder above.

They are apart from suite/benchmarks, so that the runtime gate times no code but ours.
"""
