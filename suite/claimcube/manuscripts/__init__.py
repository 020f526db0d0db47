"""Stage 7: the numbers in a paper, held to the record."""
