"""Stage 6: the accepted results, and how a new one compares with them."""
