"""The online stack: one pass, one character at a time, with a choice of update rule."""
