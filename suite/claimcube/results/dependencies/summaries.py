"""What is known of a Python file's parts, as it is kept beside the file's hash."""

import msgspec
from msgspec import Struct


class Mentions(Struct, array_like=True):
    """Of a function's body, or of what runs as the file loads."""

    names: list[str]
    values: list[str]  # the last names of imported things that are used whole, as a module may be
    reflects: bool  # it may go through the names of a module
    # It may run as Python ends, after the functions have been reported, or look into a closure.
    needs_all: bool = False


class Details(Struct, array_like=True):
    mentions: dict[str, Mentions]  # by function, and "" for the file's top
    imports: list[
        tuple[str, str]
    ]  # each name that an import binds, and the last of what it imports


class Summary(Struct, array_like=True):
    """Digests, to which comments and layout make no difference.

    A function is *spare* if it is at the top, has no decorator, and nothing there names it.
    """

    whole: str
    outline: str  # without functions' bodies, and without the spare functions
    outline_with_spares: str
    bodies: dict[str, str]
    spares: dict[str, str]  # each one's signature and docstring
    encoded_details: msgspec.Raw  # which a check from the cache has no use for

    @property
    def details(self) -> Details:
        return msgspec.json.decode(self.encoded_details, type=Details)
