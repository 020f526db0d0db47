"""A shared store. Each file's name ends in its SHA-256, so no write can spoil another's."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from claimcube.errors import UsageError, needing_extra
from claimcube.files import file_digest

FORMAT = "claimcube-1"
SHA256 = "[0-9a-f]{64}"
_AT_ONCE = 8
Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Damaged(Exception):
    """A file of the store is missing, cut, altered or not what it should be. It is passed over."""


def sha256_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def object_name(sha256: str) -> str:
    return f"objects/{sha256[:2]}/{sha256}"


def in_parallel(action: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """An object store answers each request slowly, and many at once."""
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        return list(pool.map(action, items))
    finally:
        pool.shutdown(cancel_futures=True)


def _opened(url: str) -> tuple[Any, str]:
    with needing_extra("share", "pushing or pulling"):
        import fsspec
    if "://" not in url:
        return fsspec.filesystem("file"), os.path.abspath(os.path.expanduser(url))
    system, path = fsspec.url_to_fs(url, skip_instance_cache=True, use_listings_cache=False)
    return system, path


class Remote:
    """Names are relative to the store. Any thread may call it."""

    def __init__(self, url: str) -> None:
        if not url.strip():
            raise UsageError("name a folder, or an address such as s3://bucket/study")
        self._url = url
        self.shown = re.sub(r"(?<=://)[^/]*@", "", url).partition("?")[0]  # without a password
        self.sizes_moved: list[int] = []
        with self._guarded():
            self._system, top = _opened(url)
        self._top = f"{top.rstrip('/')}/{FORMAT}"

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (UsageError, Damaged):
            raise
        except Exception as problem:  # each of fsspec's systems raises its own client's errors
            said = str(problem).replace(self._url, self.shown) or type(problem).__name__
            raise UsageError(f"{self.shown} cannot be used: {said}") from None

    def exists(self) -> bool:
        return bool(self.listing(""))

    def listing(self, folder: str) -> list[str]:
        with self._guarded():
            try:
                paths = self._system.ls(f"{self._top}/{folder}".rstrip("/"), detail=False)
            except FileNotFoundError:
                return []
        return [path.rstrip("/").rpartition("/")[2] for path in paths]

    def read(self, name: str) -> bytes:
        with self._guarded():
            try:
                data = bytes(self._system.cat_file(f"{self._top}/{name}"))
            except (FileNotFoundError, IsADirectoryError):
                raise Damaged(f"{name} is missing") from None
        if not name.endswith(sha256_of(data)):
            raise Damaged(f"{name} does not match its checksum")
        self.sizes_moved.append(len(data))
        return data

    def download(self, name: str, path: str) -> None:
        with self._guarded():
            try:
                with (
                    self._system.open(f"{self._top}/{name}", "rb") as source,
                    open(path, "xb") as target,
                ):
                    while block := source.read(8 << 20):
                        target.write(block)
            except (FileNotFoundError, IsADirectoryError):
                raise Damaged(f"{name} is missing") from None
        if not name.endswith(file_digest(path)):
            raise Damaged(f"{name} does not match its checksum, so delete it there")
        self.sizes_moved.append(os.path.getsize(path))

    def write(self, name: str, data: bytes) -> None:
        """Unless it is there already, and whole."""
        with self._guarded():
            with suppress(FileNotFoundError):
                if self._system.cat_file(f"{self._top}/{name}") == data:
                    return
            self._place(name, lambda target: self._system.pipe_file(target, data))
        self.sizes_moved.append(len(data))

    def upload(self, name: str, path: str) -> None:
        """Unless one of its size is there: reading a checkpoint back would cost as much."""
        with self._guarded():
            size = os.path.getsize(path)
            with suppress(FileNotFoundError):
                if self._system.size(f"{self._top}/{name}") == size:
                    return
            self._place(name, lambda target: self._system.put_file(path, target))
        self.sizes_moved.append(size)

    def _place(self, name: str, write: Callable[[str], object]) -> None:
        target = f"{self._top}/{name}"
        if self._system.async_impl:  # an object store, which shows a file only when it is whole
            write(target)
            return
        folder = target.rpartition("/")[0]
        draft = f"{folder}/{os.urandom(8).hex()}.part"
        self._system.makedirs(folder, exist_ok=True)
        try:
            write(draft)
            self._system.mv(draft, target)
        except BaseException:
            with suppress(Exception):
                self._system.rm_file(draft)
            raise
