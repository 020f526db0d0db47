"""TensorBoard's event files: a row for each step, and a column for each scalar's tag."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from claimcube.errors import UsageError, needing_extra
from claimcube.files import shown
from claimcube.results.files.formats import Wanted, check_rows
from claimcube.results.rows import Table

STEP = "step"
_HEAD, _CHECKSUM = struct.Struct("<QI"), 4  # a record has its length, its data, and two checksums


def read_events(path: Path, wanted: Wanted) -> Table:
    rows: list[dict[str, Any]] = []
    by_step: dict[int, dict[str, Any]] = {}
    doubles = set()
    for step, tag, number in _scalars(path):
        # A tag that comes again at a step starts another row, so that reading it is refused.
        if step not in by_step or tag in by_step[step]:
            rows.append(row := {STEP: step})
            by_step[step] = row
            check_rows(len(rows))
        by_step[step][tag] = float(number)
        if number.dtype != np.float32:
            doubles.add(tag)
    names = list(dict.fromkeys([STEP, *(name for row in rows for name in row)]))
    columns = {}
    for name, at in wanted.among(names).items():
        dtype = np.float64 if names[at] in (STEP, *doubles) else np.float32
        columns[name] = np.array([row.get(names[at], np.nan) for row in rows], dtype)
    steps = [row[STEP] for row in rows]
    return Table(pd.DataFrame(columns), names, lambda row: f"{shown(path)}: step {steps[row]}")


def _scalars(path: Path) -> Iterator[tuple[int, str, Any]]:
    with needing_extra("tensorboard", "an event file"):
        from google.protobuf.message import DecodeError
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.util.tensor_util import make_ndarray
    for record in _records(path):
        try:
            event = Event.FromString(record)
        except DecodeError:
            raise UsageError("is damaged, or is not one of TensorBoard's event files") from None
        for value in event.summary.value:
            if value.tag == STEP:
                continue
            if value.HasField("simple_value"):  # as PyTorch writes them
                yield event.step, value.tag, np.float32(value.simple_value)
            elif value.HasField("tensor") and not value.tensor.tensor_shape.dim:
                number = make_ndarray(value.tensor)
                if number.dtype.kind in "biuf":
                    yield event.step, value.tag, number


def _records(path: Path) -> Iterator[bytes]:
    """TensorBoard's own loader computes checksums in Python, and ends silently at any damage."""
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            while head := file.read(_HEAD.size):
                is_whole = len(head) == _HEAD.size
                length = _HEAD.unpack(head)[0] if is_whole else size
                if file.tell() + length + _CHECKSUM > size:
                    raise UsageError(
                        "ends within an event: it is still being written, is cut short, or is "
                        "not one of TensorBoard's event files"
                    )
                yield file.read(length)
                file.seek(_CHECKSUM, 1)
    except OSError as problem:
        raise UsageError(f"cannot be read: {problem.strerror}") from None
