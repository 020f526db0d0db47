"""A file is hashed again only if it may have changed."""

import hashlib
import os
import time

import pytest

from claimcube.results import fingerprints


@pytest.fixture
def digest(tmp_path, monkeypatch):
    """A path's digest in a new run, and how many files that read."""
    read, real = [], fingerprints.content_digest
    monkeypatch.setattr(
        fingerprints, "content_digest", lambda path: read.append(path) or real(path)
    )

    def digest(path):
        read.clear()
        found = fingerprints.Fingerprints(tmp_path / "cache")
        value = found.content(path)
        found.close()
        return value, len(read)

    return digest


def test_only_a_changed_file_is_read_even_if_its_size_and_time_stay(tmp_path, digest):
    (folder := tmp_path / "data/deep").mkdir(parents=True)
    for name in "abc":
        (folder / name).write_text(name)
    time.sleep(0.03)
    first, count = digest(folder.parent)
    assert (count, digest(folder.parent)) == (3, (first, 0))
    assert digest(folder / "a") == (hashlib.sha256(b"a").hexdigest(), 0)
    before = (folder / "a").stat()
    (folder / "a").write_text("z")
    os.utime(folder / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    second, count = digest(folder.parent)
    assert second != first and count == 1
    (folder / "a").rename(folder / "d")
    assert digest(folder.parent)[0] not in (first, second)


def test_a_file_that_changed_in_this_tick_of_the_clock_is_not_trusted(
    tmp_path, digest, monkeypatch
):
    (file := tmp_path / "a").write_text("a")
    monkeypatch.setattr(time, "time_ns", lambda: file.stat().st_ctime_ns)
    assert [digest(file)[1], digest(file)[1]] == [1, 1]
