"""End a process as Python does, but at a fraction of the cost."""

import atexit
import contextlib
import ctypes
import fcntl
import gc
import os
import stat
import sys
from collections.abc import Iterable
from typing import NoReturn

_WATCHED = 16  # descriptors; each new file gets the lowest that is free
_BY_LINE = 1  # _IOLBF


def flush_c_by_line() -> None:
    """Into a pipe, C would hold back what compiled code prints, and a quick exit would drop it."""
    libc = ctypes.CDLL(None)
    output = ctypes.c_void_p.in_dll(libc, "__stdoutp" if sys.platform == "darwin" else "stdout")
    libc.setvbuf(output, None, _BY_LINE, ctypes.c_size_t(0))


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # a cell may have closed it, or put anything there
            stream.flush()


def _is_written(descriptor: int) -> bool:
    try:
        writes = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
        return bool(writes) and stat.S_ISREG(os.fstat(descriptor).st_mode)
    except OSError:
        return False


class Ending:
    """Made before the user's code opens anything."""

    def __init__(self, sources: Iterable[bytes]) -> None:
        self._sources = sources  # of the user's code, as it is loaded
        self._free = [os.dup(0) for _ in range(_WATCHED)]
        for descriptor in self._free:
            os.close(descriptor)

    def __call__(self) -> NoReturn:
        with contextlib.suppress(BaseException):
            if threading := sys.modules.get("threading"):
                threading._shutdown()
            atexit._run_exitfuncs()
        flush_streams()
        # Taking every module apart is slow, but it writes out a file that was never closed.
        saves = "dbm" in sys.modules or any(b"__del__" in source for source in self._sources)
        if saves or any(map(_is_written, self._free)):
            gc.unfreeze()
            ctypes.pythonapi.Py_Exit(0)
        os._exit(0)
