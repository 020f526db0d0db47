"""Where text comes from: text8, a stand-in for it, or a user's file.

Each function returns the path of a file of a-z and single spaces. ValueError means that the user
named something wrong; OSError, that the text cannot be had or kept. Every run calls these, so
whatever is slow to import is imported only where it is needed.
"""

import codecs
import hashlib
import io
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

TEXT8_URL = "https://mattmahoney.net/dc/text8.zip"
TEXT8_LENGTH = 12_000_000
TEXT8_SHA256 = "df1eff9cf6b20cfb29bc0c7919fc5f7c686b1e3030dc243d9ef4273435d2cd2b"
STAND_IN_LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "numba")
PATIENCE = 5.0  # seconds without a byte after which a download is given up


def text8() -> Path:
    """The first 12,000,000 characters of text8: from CLAIMCUBE_TEXT8, the cache or a download."""
    kept = _folder() / "text8.txt"
    if named := os.environ.get("CLAIMCUBE_TEXT8"):
        text = _supplied(Path(named).expanduser())
        if _contents(kept) != text:
            _write(kept, text)
    elif _digest(_contents(kept)) != TEXT8_SHA256:
        _write(kept, _downloaded(os.environ.get("CLAIMCUBE_TEXT8_URL") or TEXT8_URL))
    return kept


def docstrings() -> Path:
    """The stand-in for text8: docstrings of the installed scientific libraries."""
    from importlib.metadata import version

    def build() -> bytes:
        from substrates import prose

        return prose.docstrings(STAND_IN_LIBRARIES)

    versions = [sys.version, *map(version, STAND_IN_LIBRARIES)]
    return _derived("docstrings", " ".join(versions).encode(), build)


def reduced(path: Path) -> Path:
    """Any UTF-8 text, reduced to a-z and single spaces. Text already so is left unchanged."""
    try:
        source = Path(path).read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error

    def build() -> bytes:
        from substrates import prose

        if b"\0" in source:
            raise ValueError(f"{path} is not UTF-8 text: it holds zero bytes (UTF-16, or binary?)")
        try:
            text = prose.reduce(source.decode())
        except UnicodeDecodeError as error:
            raise ValueError(
                f"{path} is not UTF-8 text: byte {error.start:,} is {source[error.start]:#04x}"
            ) from error
        if text in (b"", b" "):
            raise ValueError(f"{path} has no letters of the Latin alphabet")
        return text

    return _derived("reduced", source, build)


def _supplied(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return _verified(file)
    except (OSError, ValueError) as error:
        cause = (
            f"cannot be read: {error.strerror or error}" if isinstance(error, OSError) else error
        )
        raise ValueError(
            f"CLAIMCUBE_TEXT8 names {path}, which {cause}. It must name text8, its first "
            f"{TEXT8_LENGTH:,} characters or more, or text8.zip"
        ) from error


def _verified(file: BinaryIO) -> bytes:
    """The start of text8 from the text or its archive. A ValueError says what the file is."""
    start = file.read(4)
    if start == b"PK\x03\x04":
        text = _unzipped(file)
    else:
        file.seek(len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0)
        text = file.read(TEXT8_LENGTH)
    if len(text) < TEXT8_LENGTH:
        raise ValueError(f"is too short: it has {len(text):,} characters")
    if _digest(text) != TEXT8_SHA256:
        raise ValueError("is not text8: its checksum differs")
    return text


def _unzipped(file: BinaryIO) -> bytes:
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(file) as archive:
            largest = max(archive.infolist(), key=lambda member: member.file_size)
            with archive.open(largest) as member:
                return member.read(TEXT8_LENGTH)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise ValueError(f"is a damaged zip archive ({error})") from error


def _downloaded(url: str) -> bytes:
    if sys.stderr.isatty():
        print(f"Downloading text8 from {url}", file=sys.stderr)
    # What arrives cut short or damaged is fetched once more; a server that is silent is not.
    for _ in range(2):
        received = io.BytesIO()
        cause = _fetch(url, received)
        if cause is None:
            try:
                return _verified(io.BytesIO(received.getvalue()))
            except ValueError as error:
                cause = f"what it sent {error}"
        elif not received.tell():
            break
    raise OSError(
        f"text8 could not be downloaded from {url}: {cause}. Set CLAIMCUBE_TEXT8 to a copy of "
        "text8 or text8.zip, or CLAIMCUBE_TEXT8_URL to a mirror"
    )


def _fetch(url: str, received: io.BytesIO) -> str | None:
    """Download into memory, so that no part of a file is ever kept. Returns why it failed."""
    import pooch

    causes: list[str] = []

    def download() -> None:
        try:
            pooch.HTTPDownloader(chunk_size=1 << 14, timeout=4 * PATIENCE)(url, received, None)
        except Exception as error:
            root: BaseException = error
            while inner := root.__cause__ or root.__context__:
                root = inner
            causes.append(getattr(root, "strerror", None) or str(root))

    # A socket's timeout does not cover the lookup of a name, which can hang with no network.
    thread = threading.Thread(target=download, daemon=True)
    thread.start()
    while True:
        before = received.tell()
        thread.join(PATIENCE)
        if not thread.is_alive():
            return causes[0] if causes else None
        if received.tell() == before:
            return f"nothing arrived for {PATIENCE:g} seconds"


def _derived(kind: str, origin: bytes, build: Callable[[], bytes]) -> Path:
    """A text built once for each origin. Its name ends in its checksum, so damage shows."""
    recipe = Path(__file__).with_name("prose.py").read_bytes()
    stem = f"{kind}-{_digest((_digest(origin) + _digest(recipe)).encode())[:16]}"
    for kept in _folder().glob(f"{stem}-*.txt"):
        if kept.stem == f"{stem}-{_digest(_contents(kept))[:16]}":
            return kept
    text = build()
    kept = _folder() / f"{stem}-{_digest(text)[:16]}.txt"
    _write(kept, text)
    return kept


def _folder() -> Path:
    if named := os.environ.get("CLAIMCUBE_CACHE"):
        return Path(named).expanduser().absolute() / "corpus"
    import platformdirs

    return platformdirs.user_cache_path("claimcube") / "corpus"


def _contents(path: Path) -> bytes:
    """What a cached file holds. One that cannot be read counts as damaged, and is written anew."""
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _write(path: Path, text: bytes) -> None:
    """Write beside the file and rename, so that another run reads all of it or none."""
    draft = path.with_name(f".{path.name}.{os.urandom(8).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(text)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(
            f"cannot write to the cache folder {path.parent}: {error.strerror}. "
            "Name another with --cache or CLAIMCUBE_CACHE"
        ) from error


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
