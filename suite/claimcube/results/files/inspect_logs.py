"""Inspect's `.eval` logs: an archive with a JSON file for each sample and epoch."""

import sys
import zlib
from pathlib import Path

from claimcube.errors import UsageError, needing_extra, within
from claimcube.results.files.formats import Wanted, check_bytes
from claimcube.results.files.json_files import decoded, document_table
from claimcube.results.rows import Table

_TRANSCRIPT = "messages", "events", "attachments", "timelines"  # most of a sample's size


def read_inspect_log(path: Path, wanted: Wanted) -> Table:
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        with needing_extra("inspect", "an .eval log"):
            from backports.zstd import ZstdError, zipfile
    samples = []
    try:
        with zipfile.ZipFile(path) as archive:
            # A sample that was scored again is there twice, and the later one counts.
            members = {member.filename: member for member in archive.infolist()}
            check_bytes(sum(member.file_size for member in members.values()))
            if "header.json" not in members:
                raise UsageError("has no header.json: its evaluation has not ended")
            status = _object(archive.read("header.json")).get("status")
            if status != "success":
                raise UsageError(f"its evaluation ended with the status {status!r}: run it again")
            for name in (name for name in members if name.startswith("samples/")):
                with within(name):
                    sample = _object(archive.read(members[name]))
                samples.append({key: own for key, own in sample.items() if key not in _TRANSCRIPT})
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, ZstdError) as problem:
        raise UsageError(f"cannot be read as an Inspect log: {problem}") from None
    return document_table(path, [{"samples": samples} if wanted.records else samples], wanted)


def _object(data: bytes) -> dict[str, object]:
    if not isinstance(document := decoded(data.decode(errors="replace"), 1), dict):
        raise UsageError("is not an Inspect log")
    return document
