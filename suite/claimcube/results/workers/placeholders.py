"""The names in braces, in the words of a command."""

import re

PLACEHOLDER = re.compile(r"\{\{([\w-]+)\}\}|(?<!\$)\{([^\W\d][\w-]*)\}")  # {{x}} stands for {x}


def names_in(word: str) -> list[str]:
    return [found[2] for found in PLACEHOLDER.finditer(word) if found[2]]


def is_option_for(word: str, name: str) -> bool:
    """As `--weight-decay` is for weight_decay."""
    return word.startswith("-") and word.lstrip("-").replace("-", "_") == name.replace("-", "_")


def escaped(word: str) -> str:
    """So that braces in it are passed as they are."""
    return re.sub(r"(?<!\$)\{[^\W\d][\w-]*\}", r"{\g<0>}", word)
