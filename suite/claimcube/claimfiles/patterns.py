"""The claims that a call names."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from claimcube.claimfiles.schema import CLAIM_KINDS
from claimcube.errors import UsageError, nearest


def source_and_name(claim_id: str) -> tuple[str, str]:
    """A source in a subfolder has a slash in its own name."""
    source, _, name = claim_id.rpartition("/")
    return source, name


def matches(claim_id: str, pattern: str) -> bool:
    """A pattern names a claim, its source, or a folder above that."""
    parts, pattern = claim_id.split("/"), pattern.rstrip("/")
    names = ["/".join(parts[: depth + 1]) for depth in range(len(parts))]
    return pattern in names or any(fnmatchcase(name, pattern) for name in names)


def select_ids(
    kind_of: Mapping[str, str], patterns: Sequence[str], kinds: Sequence[str] = ()
) -> list[str]:
    for kind in kinds:
        if kind not in CLAIM_KINDS:
            raise UsageError(f"there is no kind {kind!r}; {nearest(kind, CLAIM_KINDS)}")
    named = set() if patterns else set(kind_of)
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise UsageError(f"each pattern is an argument of its own, and text: not {pattern!r}")
        found = [pattern] if pattern in kind_of else [i for i in kind_of if matches(i, pattern)]
        if not found:
            sources = dict.fromkeys(source_and_name(claim_id)[0] for claim_id in kind_of)
            raise UsageError(
                f"no claim matches {pattern!r}; {nearest(pattern, [*sources, *kind_of])}"
            )
        named.update(found)
    chosen = [i for i, kind in kind_of.items() if i in named and (not kinds or kind in kinds)]
    if not chosen:
        raise UsageError(f"no chosen claim is of kind {' or '.join(kinds)}")
    return chosen


def select_one(kind_of: Mapping[str, str], pattern: str) -> str:
    first, *others = select_ids(kind_of, [pattern])
    if others:
        raise UsageError(f"{pattern!r} matches {1 + len(others)} claims: name one, such as {first}")
    return first
