"""Verdicts as text: for a terminal, Markdown, JUnit and JSON."""
