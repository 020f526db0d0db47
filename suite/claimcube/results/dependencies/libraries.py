"""Installed distributions, read without importlib.metadata, which is slow to import."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from claimcube.files import digest_of, file_digest

_SITE = re.compile(r"(.*/(?:site|dist)-packages)/(.+)")
# Ends the value of one that was edited, or came from git or a folder: its version says little.
UNRELEASED = " unreleased"


def site_of(path: str) -> tuple[str, str] | None:
    """The folder of libraries that a path is in, and the rest of the path."""
    found = _SITE.match(path) if "-packages/" in path else None
    return (found[1], found[2]) if found else None


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


class Libraries:
    """Those in some folders. A name in an earlier folder hides the same in a later one."""

    def __init__(self, sites: Sequence[str]) -> None:
        self._sites = [site for site in sites if os.path.isdir(site)]
        self._beneath: dict[str, set[str]] = {}

    @cached_property
    def _infos(self) -> dict[str, str]:
        return {
            self.described_by(name): f"{site}/{name}"
            for site in reversed(self._sites)
            for name in sorted(os.listdir(site))
            if name.endswith((".dist-info", ".egg-info"))
        }

    @cached_property
    def _records(self) -> dict[str, str]:
        return {name: "\n" + _text(f"{info}/RECORD") for name, info in self._infos.items()}

    @cached_property
    def _claimants(self) -> dict[str, list[str]]:
        """By the first part of a path, the distributions that installed something there."""
        claimants = defaultdict(list)
        for name, record in self._records.items():
            for top in set(re.findall(r'\n"?([^/,\n]+)', record)):
                claimants[top].append(name)
        return claimants

    def owners(self, file: str) -> list[str]:
        """The distributions that installed a file, which is named from its folder of libraries."""
        names = self._claimants.get(file.partition("/")[0], [])
        return names if len(names) < 2 else [n for n in names if f"\n{file}," in self._records[n]]

    def namesake(self, file: str) -> list[str]:
        """For a library that was installed with no list of its files."""
        name = _normal(file.partition("/")[0].partition(".")[0])
        return [name] if name in self._infos else []

    @cached_property
    def _entry_points(self) -> list[str]:
        """Each group's section, of each library."""
        texts = (_text(f"{info}/entry_points.txt") for info in self._infos.values())
        return sorted(part.strip() for text in texts for part in re.split(r"(?m)^(?=\[)", text))

    def entry_points(self, group: str) -> str:
        """A digest of those of one group, or with none, of all."""
        start = f"[{group}]" if group else "["
        return digest_of(*(part for part in self._entry_points if part.startswith(start)))

    def described_by(self, info: str) -> str:
        """The name of the library that has this folder of metadata."""
        return _normal(info.rpartition(".")[0].partition("-")[0])

    def _metadata(self, name: str) -> str:
        info = self._infos.get(name)
        text = (_text(f"{info}/METADATA") or _text(f"{info}/PKG-INFO")) if info else ""
        return text.partition("\n\n")[0]

    def version(self, name: str) -> str:
        found = re.search(r"^Version: *(\S+)", self._metadata(name), re.MULTILINE)
        return found[1] if found else "missing"

    def beneath(self, name: str) -> set[str]:
        """A library and the installed ones that it requires on every system, at any depth."""
        if name in self._beneath:
            return self._beneath[name]
        names = [name]
        for each in names:
            pattern = r"^Requires-Dist: *([\w.-]+)(?!.*;.*(?:extra|platform|os_name)).*$"
            required = map(_normal, re.findall(pattern, self._metadata(each), re.MULTILINE))
            names += [n for n in dict.fromkeys(required) if n in self._infos and n not in names]
        return self._beneath.setdefault(name, set(names))

    def installed(self, name: str) -> str:
        """Its version, and a digest of what it installed and of any edit to its Python since."""
        if not (info := self._infos.get(name)):
            return "missing"
        site, record = os.path.dirname(info), f"{info}/RECORD"
        # Scripts, compiled Python and the installer's own notes differ with the place.
        rows = re.findall(r"^(?!\.\./|[^/\n]*\.dist-info/).*,sha\d+=.*", _text(record), re.M)
        since = os.stat(record).st_mtime_ns if rows else 0
        edits = [
            _edit(f"{site}/{file}.py", rest, since)
            for file, found, rest in (row.partition(".py,") for row in rows)
            if found and "/tests/" not in file
        ]
        whole = "\n".join([*sorted(rows), *filter(None, edits)])
        is_own = any(edits) or os.path.exists(f"{info}/direct_url.json")
        digest = hashlib.sha256(whole.encode()).hexdigest()[:16]
        value = f"{self.version(name)} {digest}"
        return value + UNRELEASED if is_own else value


def _edit(path: str, recorded: str, since: int) -> str:
    """The digest of a file that no longer is as it was installed; else empty."""
    try:
        if os.stat(path).st_mtime_ns <= since:
            return ""
        digest = file_digest(path)
    except OSError:
        return ""
    import base64

    spelled = base64.urlsafe_b64encode(bytes.fromhex(digest)).decode().rstrip("=")
    return "" if spelled in recorded else digest
