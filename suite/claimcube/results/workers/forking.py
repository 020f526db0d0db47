"""Make a fork of a process that has loaded libraries as good as a new process, or say it is not."""

import contextlib
import fcntl
import os
import random
import sys
from collections.abc import Iterator
from typing import Any


def _open_for_reading() -> set[str]:
    found = set()
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):  # the listing's own is closed by now
            if fcntl.fcntl(int(name), fcntl.F_GETFL) & os.O_ACCMODE != os.O_WRONLY:
                found.add(name)
    return found


def _threads() -> int:
    """Those that a fork would lose. OpenBLAS ends its own at a fork, and jemalloc needs none."""
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)
    count = 0
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/comm") as name:
            count += not name.read().startswith("jemalloc")
    return count


class Forking:
    def __init__(self) -> None:
        self.is_sound = sys.platform == "linux"  # elsewhere, system libraries do not survive it
        self._unseeded: dict[int, random.Random] = {}
        self._shared_state: Any = None  # of `random`, if a library seeded it

    @contextlib.contextmanager
    def loading(self) -> Iterator[None]:
        files, seed, seed_shared = _open_for_reading(), random.Random.seed, random.seed
        seeds = []

        def watched(generator: random.Random, a: Any = None, *rest: Any, **keywords: Any) -> None:
            seed(generator, a, *rest, **keywords)
            self._unseeded.pop(id(generator), None)
            if a is None:
                self._unseeded[id(generator)] = generator

        def watched_shared(a: Any = None, *rest: Any, **keywords: Any) -> None:
            seeds.append(a)
            seed_shared(a, *rest, **keywords)

        vars(random)["seed"], random.Random.seed = watched_shared, watched  # type: ignore[method-assign, assignment]
        try:
            yield
        finally:
            vars(random)["seed"], random.Random.seed = seed_shared, seed  # type: ignore[method-assign]
        if seeds and seeds[-1] is not None:
            self._shared_state = random.getstate()
        # Forks would share a place in each open file, and would lose each thread.
        self.is_sound = self.is_sound and _open_for_reading() <= files and _threads() == 1

    def in_fork(self) -> None:
        """Seed anew each generator that a new process would have."""
        if self._shared_state:
            random.setstate(self._shared_state)
        for generator in self._unseeded.values():
            generator.seed()
        numpy_random, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
        if numpy_random and numpy_random.get_bit_generator().seed_seq is not None:
            numpy_random.seed()
        if torch and torch.initial_seed() >= 2**32:  # a seed that it drew itself
            torch.default_generator.seed()
