"""Models that predict the next character by counting what followed each context."""
