"""A cell's folder as it is shared: an object for each file, and one that lists them."""

import os
import re
import stat
from typing import Annotated, Literal

from msgspec import Meta, Struct

from claimcube.errors import UsageError
from claimcube.files import file_digest
from claimcube.results.dependencies.paths import DRAFTS
from claimcube.results.sharing.index import as_json, from_json
from claimcube.results.sharing.remote import (
    SHA256,
    Damaged,
    Remote,
    in_parallel,
    object_name,
    sha256_of,
)
from claimcube.results.workers.folders import Folders, delete, entries_of

_FORBIDDEN = frozenset({"", ".", "..", "__pycache__"})  # a folder's digest leaves out the last
Text = Annotated[str, Meta(pattern=r"\A[^\x00]*\Z")]


class Entry(Struct, array_like=True):
    name: Text
    kind: Literal["file", "program", "folder", "link"]
    content: Text  # a file's SHA-256, or a link's target

    def __post_init__(self) -> None:
        if _FORBIDDEN.intersection(self.name.split("/")):
            raise ValueError(f"{self.name!r} is no name within a folder")
        if self.is_a_file and not re.fullmatch(SHA256, self.content):
            raise ValueError(f"{self.name!r} has no checksum")

    @property
    def is_a_file(self) -> bool:
        return self.kind in ("file", "program")


def send(remote: Remote, folder: str) -> str:
    """Gives the SHA-256 of its list, which goes last."""

    def entry(item: tuple[str, os.stat_result]) -> Entry:
        name, mode = item[0], item[1].st_mode
        path = f"{folder}/{name}"
        if stat.S_ISLNK(mode):
            return Entry(name, "link", os.readlink(path))
        if not stat.S_ISREG(mode):
            return Entry(name, "folder", "")
        remote.upload(object_name(sha256 := file_digest(path)), path)
        return Entry(name, "program" if mode & stat.S_IXUSR else "file", sha256)

    listed = as_json(in_parallel(entry, entries_of(folder).items()))
    remote.write(object_name(sha256_of(listed)), listed)
    return sha256_of(listed)


def receive(remote: Remote, list_sha256: str, cache: str, digest: str) -> None:
    name = object_name(list_sha256)
    entries = from_json(name, remote.read(name), list[Entry])
    folders = {entry.name for entry in entries if entry.kind == "folder"} | {""}
    is_each_once = len({entry.name for entry in entries}) == len(entries)
    # So no name leads through a link, by which a write could leave the cache.
    if not (is_each_once and all(os.path.dirname(entry.name) in folders for entry in entries)):
        raise Damaged(f"{name} is not the list of a folder")
    draft = f"{cache}/{DRAFTS}/{os.urandom(8).hex()}"

    def download(entry: Entry) -> None:
        remote.download(object_name(entry.content), path := f"{draft}/{entry.name}")
        if entry.kind == "program":
            os.chmod(path, 0o755)

    try:
        for folder in sorted(folders):
            os.makedirs(f"{draft}/{folder}")
        in_parallel(download, [entry for entry in entries if entry.is_a_file])
        for entry in entries:
            if entry.kind == "link":
                os.symlink(entry.content, f"{draft}/{entry.name}")
        if Folders(cache).adopt(draft) != digest:
            raise Damaged(f"{name} lists another folder than its cell wrote")
    except (OSError, UnicodeError) as problem:
        raise UsageError(f"a folder cannot be written in the cache at {cache}: {problem}") from None
    finally:
        delete(draft)
