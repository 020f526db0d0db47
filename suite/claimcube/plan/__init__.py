"""Stage 2: the part of its experiment that a claim reads, known before anything runs."""
