"""Research claims as checks over result cubes."""

from claimcube.errors import Skip, UsageError

__all__ = ["Skip", "UsageError"]
