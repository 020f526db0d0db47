"""A small causal character transformer with concept attention."""
