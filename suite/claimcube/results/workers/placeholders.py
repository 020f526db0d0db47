"""The names in braces, in the words of a command."""

import re

PLACEHOLDER = re.compile(r"\{\{([\w-]+)\}\}|(?<!\$)\{([^\W\d][\w-]*)\}")  # {{x}} stands for {x}


def escaped(word: str) -> str:
    """So that braces in it are passed as they are."""
    return re.sub(r"(?<!\$)\{[^\W\d][\w-]*\}", r"{\g<0>}", word)
