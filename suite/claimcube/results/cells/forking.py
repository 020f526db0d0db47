"""Whether a fork of a process that has loaded an experiment is as good as a new process."""

import contextlib
import cProfile
import fcntl
import os
import random
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from typing import Any

from claimcube.results.cells.hooks.events import Events

# What gives another answer in each new process. A library may ask while it is being imported.
_ENTROPY = (os, "urandom"), (random, "_urandom")
_DATES = "now", "utcnow", "today"
_TIMES = "time|time_ns|perf_counter|perf_counter_ns|monotonic|strftime|localtime|gmtime|ctime"
# As the profiler names them. A library may read the time for its own ends, as logging does.
_TIME = rf"<built-in method (time\.({_TIMES})|posix\.getpid)>"
_DATE = rf"<built-in method ({'|'.join(_DATES)})>"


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
    def __init__(self, events: Events) -> None:
        self._events = events
        self.is_sound = sys.platform == "linux"  # elsewhere, system libraries do not survive it
        self._seeded = False
        self._random: Any = None
        self._undrawn: Any = None  # the state of `random`, while our code has not drawn from it
        self._numpy_unseeded = False

    @contextlib.contextmanager
    def loading(self) -> Iterator[None]:
        if not self.is_sound:
            yield
            return
        files, self._undrawn = _open_for_reading(), random.getstate()
        with contextlib.ExitStack() as patches:
            for owner, name in _ENTROPY:
                patches.enter_context(_patched(owner, name, self._by_module))
            patches.enter_context(_patched(random.Random, "seed", self._seeding))
            patches.enter_context(_patched(random, "seed", self._seeding_shared))
            patches.enter_context(self._watching_modules())
            yield
        self._random = random.getstate() if self._seeded else None
        self.is_sound = (
            self.is_sound
            and (self._seeded or random.getstate() == self._undrawn)
            and not self._tells_the_date()
            and self._other_generators_allow()
            and _open_for_reading() <= files  # forks would share a place in each
            and _threads() == 1
        )

    @contextlib.contextmanager
    def _watching_modules(self) -> Iterator[None]:
        """Clocks are watched by profiling, since a wrapper that a module kept would slow them."""
        loader: Any = SourceFileLoader
        exec_module, profile, ours = loader.exec_module, cProfile.Profile(), [False]

        def execute(own: Any, module: Any) -> None:
            ours.append(self._events.first_party(own.path))
            leaves_ours = ours[-2] and not ours[-1]
            undrawn = leaves_ours and random.getstate() == self._undrawn
            switch(ours[-2], ours[-1])
            try:
                exec_module(own, module)
            finally:
                if undrawn:  # a library may draw for itself, as rich does
                    self._undrawn = random.getstate()
                switch(ours.pop(), ours[-1])

        def switch(was_ours: bool, is_ours: bool) -> None:
            if was_ours != is_ours:
                (profile.enable if is_ours else profile.disable)()

        loader.exec_module = execute
        try:
            yield
        finally:
            loader.exec_module = exec_module
        self.is_sound = self.is_sound and not self._read_a_clock(profile.getstats())

    def _read_a_clock(self, entries: list[Any]) -> bool:
        calls = Counter({e.code: e.callcount for e in entries if isinstance(e.code, str)})
        if any(re.match(_DATE, name) for name in calls):
            return True
        for caller in entries:
            if isinstance(caller.code, str) or not self._events.first_party(
                caller.code.co_filename
            ):
                calls.subtract({callee.code: callee.callcount for callee in caller.calls or ()})
        return any(re.match(_TIME, name) for name in +calls)

    def _by_module(self, *_: Any, **__: Any) -> None:
        frame: Any = sys._getframe()
        while frame and frame.f_code.co_name != "<module>":
            # numba tries its cache folder out with a file of a random name.
            if frame.f_code.co_name == "ensure_cache_path":
                return
            frame = frame.f_back
        if frame and self._events.first_party(frame.f_code.co_filename):
            self.is_sound = False

    def _seeding(self, _: Any, a: Any = None, *__: Any, **___: Any) -> None:
        if a is None:
            self._by_module()

    def _seeding_shared(self, a: Any = None, *_: Any, **__: Any) -> None:
        self._seeding(None, a)
        self._seeded = a is not None

    def _tells_the_date(self) -> bool:
        """pandas reads the clock where no profile sees it, so the source is read too."""
        words = [f".{name}(".encode() for name in _DATES]
        lines = (line for source in self._events.state.values() for line in source.splitlines())
        return any(w in line for line in lines if not line[:1].isspace() for w in words)

    def _other_generators_allow(self) -> bool:
        if (torch := sys.modules.get("torch")) and torch.initial_seed() >= 2**32:
            return False  # a seed that it drew itself
        if not (numpy_random := sys.modules.get("numpy.random")):
            return True
        generator = numpy_random.get_bit_generator()
        if generator.seed_seq is None:  # numpy.random.seed was called
            return True
        self._numpy_unseeded = True
        untouched = type(generator)(generator.seed_seq)
        return repr(generator.state) == repr(untouched.state)

    def in_fork(self) -> None:
        """Python reseeds `random` in a fork, and numpy does not; a new process does as told."""
        if self._random:
            random.setstate(self._random)
        if self._numpy_unseeded:
            sys.modules["numpy.random"].seed()


@contextlib.contextmanager
def _patched(owner: Any, name: str, watch: Callable[..., None]) -> Iterator[None]:
    original = getattr(owner, name)

    def watched(*arguments: Any, **keywords: Any) -> Any:
        watch(*arguments, **keywords)
        return original(*arguments, **keywords)

    # A library may keep it in a class, where a function would become a method.
    setattr(owner, name, watched if isinstance(owner, type) else staticmethod(watched))
    try:
        yield
    finally:
        setattr(owner, name, original)
