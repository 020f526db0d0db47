"""Stage 5: from a cube to a verdict."""
