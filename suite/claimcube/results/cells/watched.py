"""Start a host, and note from outside what its loading and each of its cells use."""

import contextlib
import errno
import os
import pickle
import select
import signal
import socket
import sys
import time

import msgspec

from claimcube.results.cells import host, syscalls
from claimcube.results.cells.dependencies import Present
from claimcube.results.cells.hooks.events import is_library
from claimcube.results.cells.hooks.lending import REFUSAL, Lender
from claimcube.results.cells.ledger import Ledger
from claimcube.results.cells.others import note_stat
from claimcube.results.cells.outcome import Batch, Outcome, Ran, Setting
from claimcube.results.cells.trail import Trail
from claimcube.results.cells.usage import Usage

_OVERSEER_GONE = errno.ENOSYS, errno.EPIPE, errno.ECONNRESET
_VARIABLES = "PYTHONHASHSEED", "PYTHONOPTIMIZE", "CLAIMCUBE_OBSERVE"
_TIME_TO_END = 10  # seconds
_ALWAYS = "python", *(f"variable {name}" for name in _VARIABLES)


def death(code: int) -> str:
    how = f"signal {-code}" if code < 0 else f"exit code {code}"
    return f"its worker died ({how}): a crash, or too little memory"


def _hidden_modules(present: Present) -> list[str]:
    """Those of ours in whose place a new Python would import the project's."""
    folders = [folder for folder in present.places.search if not is_library(folder + "/")]
    tops = {name.partition(".")[0] for name in sys.modules} - {"claimcube", "__main__"}
    hidden = {
        top
        for top in tops.difference(sys.builtin_module_names)
        for folder in folders
        if any(not found.endswith("/") for found in present.names.candidates(folder, top))
    }
    return [name for name in sys.modules if name.partition(".")[0] in hidden]


def _lend(lender: Lender, call: syscalls.Call) -> int:
    """The error for a call that would change the user's own file; else 0."""
    for path in call.paths if call.action not in ("follow", "stat", "execute") else ():
        try:
            allowed = lender.allows(path, call.flags if call.action == "open" else None)
        except OSError as problem:
            return problem.errno or errno.EIO
        if not allowed and call.action != "mkdir":
            print(f"{REFUSAL} {os.path.realpath(path)}", file=sys.stderr)
            return errno.EROFS
    return 0


class WatchedHost:
    """One host, from outside. It runs one cell at a time, so whatever is used is that cell's."""

    def __init__(self, setting: Setting, present: Present, scratch: str, pipes: list[int]) -> None:
        self.setting, self._present, self._scratch = setting, present, scratch
        package = setting.module.partition(".")[0]
        location = present.names.location(package) if package else ""
        installed = is_library(location) and package not in sys.stdlib_module_names
        self._own = location if installed else ""
        if installed:
            present.names.anchor(package)
        new = os.O_RDWR | os.O_CREAT | os.O_TRUNC
        self._events = os.open(f"{scratch}/events", new)
        in_memory = getattr(os, "memfd_create", None)
        self._result = in_memory("result") if in_memory else os.open(f"{scratch}/result", new)
        self._channel, theirs = socket.socketpair()
        self._process = os.fork()
        if not self._process:
            try:
                os.setpgid(0, 0)
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                for descriptor in (*pipes, self._events, self._channel.detach()):
                    os.close(descriptor)
                for name in _hidden_modules(present):
                    del sys.modules[name]
                host.serve(setting, self._own, scratch, theirs, self._result)
            except Exception as problem:
                if getattr(problem, "errno", None) not in _OVERSEER_GONE:
                    sys.excepthook(*sys.exc_info())
            finally:
                os._exit(1)
        theirs.close()
        self._listeners = socket.recv_fds(self._channel, 1, 1)[1]
        self.natively = bool(self._listeners)
        # Nothing is written to the run's pipe while a cell runs, so it wakes us only as it closes.
        self._run, self._poll = pipes[0], select.poll()
        for descriptor in (self._run, self._channel.fileno(), *self._listeners):
            self._poll.register(descriptor, select.POLLIN)
        checkout = setting.places.checkout
        self._lender = Lender(*checkout, setting.places.cache) if checkout else None
        self._unread = b""
        self._hooked: set[int] = set()  # Pythons, which tell better what they look for
        self._code: int | None = None
        self.serves = True
        self.trail: Trail | None = None
        self._loading: Usage | None = None

    def _begin(self) -> None:
        where = self._present, self._own, self._scratch, self.setting.inputs
        self.ledger = Ledger(*where, self.natively, self._loading)

    def cell(self, batch: Batch, point: object) -> Ran:
        disturbed, problem, again, inputs_read = "", "", True, set()
        self.serves = False
        if self.trail is None:
            self._begin()
            self._loading = self.ledger.usage
            self._loading.used |= {name: self._present[name] for name in _ALWAYS}
            answer, problem = self._wait(batch.timeout)
            again, disturbed = bool(answer), self.ledger.close()
            self._prepared = self.ledger.prepared()
            shared, inputs_read = not self.setting.isolate, self.ledger.inputs_read
            self.trail = Trail(self._loading, self._present, shared, self.setting.portable)
        self._begin()
        self._hooked.clear()  # whose numbers may be used again
        outcome = b""
        if not problem:
            with contextlib.suppress(OSError):  # its death is noticed below
                self._channel.sendall(pickle.dumps((batch.target, batch.fixed, point)))
            code, problem = self._wait(batch.timeout)
            if size := int.from_bytes(os.pread(self._result, host.HEADER, 0)):
                outcome = os.pread(self._result, size, host.HEADER)
                os.pwrite(self._result, bytes(host.HEADER), 0)
            problem = problem or ("" if outcome else death(code))
        disturbed = self.ledger.close() or disturbed
        self.ledger.inputs_read |= inputs_read
        if again and self.setting.isolate:
            again = self._prepared.outlasts(self.ledger.outputs.touched, self.ledger.files_read)
        self.serves = again and not disturbed and self._code is None
        outcome = outcome or msgspec.msgpack.encode(Outcome(error=problem))
        return Ran(outcome, self.trail.base, *self.trail.add(self.ledger.usage), disturbed)

    def _wait(self, timeout: float | None) -> tuple[int, str]:
        """The host's answer, or why there is none."""
        deadline = timeout and time.monotonic() + timeout
        while True:
            left = min(max(0, deadline - time.monotonic()), 3600) * 1000 if deadline else None
            ready = dict(self._poll.poll(left))
            if self._run in ready:
                raise EOFError
            if self._channel.fileno() in ready:
                self._take_events()
                with contextlib.suppress(OSError):
                    if answer := self._channel.recv(1):
                        return int.from_bytes(answer, signed=True), ""
                return 0, death(self.end())
            if deadline and time.monotonic() >= deadline:
                self.end()
                return 0, f"it was stopped after {timeout:g} s, which is its timeout"
            for listener, state in ready.items():
                if state & select.POLLIN:
                    syscalls.answer(listener, self._note, self._hooked)

    def _take_events(self) -> None:
        while chunk := os.read(self._events, 1 << 16):
            *fields, rest = (self._unread + chunk).split(b"\0")
            whole = len(fields) - len(fields) % 3
            self._unread = b"\0".join([*fields[whole:], rest])
            texts = map(os.fsdecode, fields[:whole])
            for kind, subject, detail in zip(texts, texts, texts, strict=True):
                if kind == "hooked":
                    self._hooked.add(int(subject))
                self.ledger.told(kind, subject, detail)

    def _note(self, call: syscalls.Call) -> int:
        self._take_events()
        if self._lender and (error := _lend(self._lender, call)):
            return error
        for path in call.paths if call.relative else ():
            self.ledger.told("relative", path)
        if call.action == "stat" or call.flags & os.O_PATH:
            note_stat(call.paths[0], call.thread, self.ledger)
            return 0
        if call.action == "execute":
            self._hooked.discard(call.thread)
            self.ledger.told("on the path", call.paths[0])
        if call.action in ("open", "execute"):
            return 0 if self.ledger.opened(call.paths[0], call.flags) else errno.ENOENT
        self.ledger.told(call.action, *call.paths)
        return 0

    def end(self) -> int:
        """End it and all that it started."""
        if self._code is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process, signal.SIGKILL)
            self._code = os.waitstatus_to_exitcode(os.waitpid(self._process, 0)[1])
        return self._code

    def close(self) -> None:
        if self.serves and not self.setting.isolate:  # its cells may have left a file open
            self.serves = False
            self._poll.unregister(self._run)
            with contextlib.suppress(OSError):
                self._channel.shutdown(socket.SHUT_WR)
            self._wait(_TIME_TO_END)
        self.end()
        for descriptor in (self._events, self._result, self._channel.detach(), *self._listeners):
            os.close(descriptor)
