"""A cell's outcome as it is shared, and the checks on one that comes from elsewhere."""

import contextlib
import math
import re
import zlib

import msgspec

from claimcube.results.measurements import Block
from claimcube.results.sharing.remote import Damaged
from claimcube.results.workers.messages import Outcome, decoded
from claimcube.results.workers.transcript import KEPT_AT_EACH_END

_BYTES_A_NUMBER = {"float32": 4, "float64": 8}


def checked(encoded: bytes) -> Outcome:
    try:
        outcome = decoded(encoded, "")
    except (msgspec.DecodeError, ValueError, RecursionError) as problem:
        raise Damaged(f"a result is not in claimcube's format ({problem})") from None
    blocks = [each for each in (outcome.measurements or {}).values() if isinstance(each, Block)]
    is_a_result = bool(outcome.measurements) != bool(outcome.skipped) and not outcome.error
    is_a_result &= bool(re.fullmatch("([0-9a-f]{32})?", outcome.folder)) and not outcome.log
    if not (is_a_result and 0 <= outcome.seconds < math.inf and all(map(_is_whole, blocks))):
        raise Damaged("a result is not one that a cell could give")
    return outcome


def checked_log(log: bytes) -> bytes:
    unpacking = zlib.decompressobj()
    with contextlib.suppress(zlib.error):
        unpacking.decompress(log, 4 * KEPT_AT_EACH_END)
    if not unpacking.eof:
        raise Damaged("a log is not one that a cell could leave")
    return log


def _is_whole(block: Block) -> bool:
    count = math.prod(axis.size for axis in block.axes.values())
    if len(block.data) != count * _BYTES_A_NUMBER.get(block.dtype, math.nan):
        return False
    for axis in block.axes.values():
        if axis.size < 0 or (axis.labels is not None and len(axis.labels) != axis.size):
            return False
        if axis.dtype and not re.fullmatch(r"(datetime|timedelta)64(\[\w+\])?", axis.dtype):
            return False
    along = block.coordinates.values()
    return all(dim in block.axes and block.axes[dim].size == len(own) for dim, own in along)
