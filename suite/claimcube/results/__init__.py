"""Stage 3: an experiment's results, from its cells or its files."""
