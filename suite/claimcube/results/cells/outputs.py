"""What one stretch of work wrote, and which of that it would read if it ran again."""

import os

from claimcube.results.cells.paths import is_under


class Outputs:
    def __init__(self) -> None:
        self.files: set[str] = set()  # that it wrote from the start, or moved into place
        self.folders: set[str] = set()  # that it made; another may put a file there
        self.parents: set[str] = set()  # of all those
        self.altered: set[str] = set()
        self.sought: set[str] = set()  # that it looked for, and did not find
        self.filled: set[str] = set()  # folders in which it had looked, and found nothing
        self.replaced: set[str] = set()  # files that were there before it wrote them
        self._read_back: set[str] = set()
        self.logs: set[str] = set()

    @property
    def touched(self) -> set[str]:
        return self.files | self.folders | self.altered

    def wrote(self, path: str) -> bool:
        return is_under(path, self.files)

    def has(self, path: str) -> bool:
        return self.wrote(path) or is_under(path, self.folders)

    def make(self, path: str, is_folder: bool = False) -> None:
        folder, _, name = path.rpartition("/")
        self.parents.add(folder)
        made = self.folders if is_folder else self.files
        made |= {path, f"{os.path.realpath(folder)}/{name}"}

    def opened(self, path: str, flags: int, exists: bool) -> None:
        if flags & os.O_ACCMODE and exists and not self.wrote(path):
            self.replaced.add(path)
        if flags & os.O_APPEND:
            self.logs.add(path)
        elif not flags & (os.O_ACCMODE | os.O_DIRECTORY):
            if not (exists or self.wrote(path)):
                self.sought.add(path)
            elif self.has(path):
                self._read_back.add(path)

    def read_next_time(self) -> list[str]:
        """Files that it wrote for want of finding them, such as a default or a memo.

        One missing file may stand for the new ones beside it, as when an archive is unpacked.
        """
        guards = {path for path in self.sought - self.logs if self.has(path)}
        around = {*map(os.path.dirname, guards), *self.filled}
        new = {path for path in self._read_back - self.replaced if is_under(path, around)}
        kept = self.sought | new | {path for path in self._read_back if is_under(path, guards)}
        return [
            path
            for path in kept - self.logs
            if self.has(path) and os.path.isdir(os.path.dirname(path)) and not os.path.isdir(path)
        ]
