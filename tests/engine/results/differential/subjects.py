"""The files that ways read and edits change: one number, in each of several formats.

Each format has a folder of its own, with `value` and `other` in it. An edit changes them all at
once, and a way reads only one, so a rerun for another's sake cannot hide a stale result.
"""

import functools
import gzip
import io
import shutil
import sqlite3
import subprocess
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np

HAS_A_COMPILER = bool(shutil.which("cc"))


class Subject(NamedTuple):
    folder: str  # from the project's root
    suffix: str
    content: Callable[[int], bytes]  # of one size, for any number of three digits
    addition: bytes = b""  # appended, it changes the number
    comment: bytes = b""  # appended, it does not

    @property
    def path(self):
        return f"{self.folder}/value{self.suffix}"


def _text(template):
    return lambda number: template.format(number).encode()


def _saved_by(save):
    def content(number):
        with tempfile.TemporaryDirectory() as folder:
            save(path := Path(folder, "file"), number)
            return path.read_bytes()

    return functools.cache(content)


@_saved_by
def _database(path, number):
    database = sqlite3.connect(path)
    database.execute(f"CREATE TABLE t AS SELECT {number} AS x")
    database.close()


@_saved_by
def _netcdf(path, number):
    with netCDF4.Dataset(path, "w") as file:
        file.createVariable("x", "f8")[...] = number


@_saved_by
def _archive(path, number):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo("zipped.py"), f"S = {number}\n")


@_saved_by
def _compiled(path, digits):
    source = f"""
        #include <stdio.h>
        #include <stdlib.h>
        char digits[] = "{digits}";
        int score(void) {{ return atoi(digits); }}
        int first(char *path) {{
            int x = -1; FILE *file = fopen(path, "r");
            if (file) {{ if (fscanf(file, "%d", &x) < 1) x = -1; fclose(file); }}
            return x;
        }}
        int setting(void) {{ char *text = getenv("SCORE"); return text ? atoi(text) : -1; }}
    """
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", path]
    subprocess.run(command, input=source.encode(), check=True)


def library(number):
    return _compiled("?!?").replace(b"?!?", b"%d" % number) if HAS_A_COMPILER else b""


def _array(number):
    np.save(buffer := io.BytesIO(), np.array([number]))
    return buffer.getvalue()


def _gzip(number):
    return gzip.compress(b"%d\n" % number, compresslevel=0, mtime=0)


_NUMBER = _text("{}\n")
SUBJECTS = {
    "text": Subject("data/text", ".txt", _NUMBER, b"7\n"),
    # git ignores these, so their times count.
    "saved": Subject("data/saved", ".txt", _NUMBER, b"7\n"),
    "outside": Subject("../outside", ".txt", _NUMBER, b"7\n"),
    "database": Subject("data/database", ".db", _database),
    "netcdf": Subject("data/netcdf", ".nc", _netcdf),
    "array": Subject("data/array", ".npy", _array),
    "gzip": Subject("data/gzip", ".gz", _gzip, _gzip(7)),
    "archive": Subject("data/archive", ".zip", _archive),
    "library": Subject("data/library", ".so", library),
    "module": Subject("data/module", ".py", _text("S = {}\n"), b"S += 7\n", b"# A remark.\n"),
    "script": Subject("data/script", ".sh", _text("echo {}\n"), b"echo 7\n", b"# A remark.\n"),
}
