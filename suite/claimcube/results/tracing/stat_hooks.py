"""Report the calls of `os` that raise no audit event, and retry those that a signal can fail."""

from __future__ import annotations

import os
import sys

from . import exemptions, quiet
from .events import Asked, AskedIfALink, Followed, TimeRead, WorkingFolderUsed
from .reporter import Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_TIMES = "st_mtime", "st_mtime_ns", "st_ctime", "st_ctime_ns"
_TRACED = "mkdir rmdir remove unlink rename replace truncate link symlink listdir scandir chdir"


class _StandIn:
    """For a function of `os`. It is no Python function, which a class would make a method of."""

    def __init__(self, name: str, reporter: Reporter) -> None:
        self._function, self._reporter, self.__name__ = getattr(os, name), reporter, name
        self.__module__ = "os"  # with __reduce__, so that it is pickled as the function was
        setattr(os, name, self)
        setattr(sys.modules["posix"], name, self)
        abilities = os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks
        for able in (*abilities, os.supports_effective_ids):
            if self._function in able:
                able.add(self)

    def __reduce__(self) -> Any:
        return self.__name__

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return quiet.retried(self._function, *arguments, **keywords)


class _Stat(_StandIn):
    def __call__(self, path: Any, *arguments: Any, **keywords: Any) -> Any:
        is_path = isinstance(path, (str, bytes, os.PathLike)) and keywords.get("dir_fd") is None
        if not is_path or not (given := os.fsdecode(path)):
            return quiet.retried(self._function, path, *arguments, **keywords)
        whole, reporter = quiet.absolute(given), self._reporter
        if reporter.is_first_party(whole) and reporter.is_new(Asked, (given, whole)):
            if given != whole and not exemptions.for_caller(exemptions.Quoting):
                reporter.report(WorkingFolderUsed(whole))
            reporter.report(Asked(whole, quiet.status_of(whole)))
        stops_at_a_link = self.__name__ == "lstat" or keywords.get("follow_symlinks") is False
        if stops_at_a_link and reporter.is_first_party(whole):
            reporter.report_once(AskedIfALink(whole))
        keywords["dir_fd"] = quiet.FOLDER
        try:
            return self._function(whole, *arguments, **keywords)
        except OSError as problem:
            problem.filename = os.fspath(path)
            raise


class _ReadLink(_StandIn):
    def __call__(self, path: Any, **keywords: Any) -> Any:
        if not self._reporter.has_kernel and keywords.get("dir_fd") is None:
            self._reporter.report_once(Followed(quiet.absolute(path)))
        return quiet.retried(self._function, path, **keywords)


class _GetWorkingFolder(_StandIn):
    def __call__(self) -> Any:
        if not exemptions.for_caller(exemptions.Locating):
            self._reporter.report_once(WorkingFolderUsed())
        folder = quiet.working_folder()
        return os.fsencode(folder) if self.__name__ == "getcwdb" else folder


def _watch_times(reporter: Reporter) -> None:
    def watched(member: Any) -> property:
        def read(status: os.stat_result) -> Any:
            is_folder = status.st_mode & 0o170000 == 0o040000
            if not (is_folder and exemptions.for_caller(exemptions.Search)):
                reporter.report_once(TimeRead(status.st_ino))
            return member.__get__(status)

        return property(read)

    for name in _TIMES:
        setattr(os.stat_result, name, watched(getattr(os.stat_result, name)))


def watch_stats(reporter: Reporter) -> None:
    for name in ("stat", "lstat", "access"):
        _Stat(name, reporter)
    for name in ("getcwd", "getcwdb"):
        _GetWorkingFolder(name, reporter)
    _ReadLink("readlink", reporter)
    if reporter.has_kernel:
        for name in _TRACED.split():
            _StandIn(name, reporter)
    _watch_times(reporter)
