"""Stage 7: results as one HTML page."""
