"""Stage 7: results as text, for a terminal, a notebook, Markdown, JUnit and JSON."""
