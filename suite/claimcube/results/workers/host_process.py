"""Start a host, answer the kernel for it while it works, and end all that it started."""

import contextlib
import ctypes
import errno
import fcntl
import os
import select
import signal
import socket
import sys
import termios
import time
from collections.abc import Callable, Sequence

from claimcube.results.dependencies.places import Names
from claimcube.results.tracing import processes
from claimcube.results.tracing.origins import is_library
from claimcube.results.tracing.syscalls import Call
from claimcube.results.tracing.tracer import Tracer
from claimcube.results.workers import host
from claimcube.results.workers.messages import Setting
from claimcube.results.workers.transcript import Transcript

_OVERSEER_GONE = errno.ENOSYS, errno.EPIPE, errno.ECONNRESET
_TIME_TO_END = 10  # seconds
_BETWEEN_READS = 0.05  # seconds, of the hooks' log, where no call of the kernel's prompts one
_ADOPT_ORPHANS = 36


def death(code: int) -> str:
    how = f"signal {-code}" if code < 0 else f"exit code {code}"
    return f"its worker died ({how}): a crash, or too little memory"


def _hidden_modules(names: Names) -> list[str]:
    """Those of ours in whose place a new Python would import the project's."""
    folders = [folder for folder in names.places.search if not is_library(folder + "/")]
    tops = {name.partition(".")[0] for name in sys.modules} - {"claimcube", "__main__"}
    hidden = {
        top
        for top in tops.difference(sys.builtin_module_names)
        for folder in folders
        if any(not found.endswith("/") for found in names.candidates(folder, top))
    }
    return [name for name in sys.modules if name.partition(".")[0] in hidden]


def _end_orphans() -> None:
    """Those that left the host's group for a session of their own, and are our children by now."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for process in processes.descendants():
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.kill(process, signal.SIGKILL)
            os.waitpid(-1, 0)


def _is_open(folder: str) -> bool:
    files = (file for process in processes.descendants() for file in processes.open_files(process))
    return any(file.startswith(folder + "/") for file in files)


class HostProcess:
    """`private` are the descriptors that it must not inherit; the first is the run's pipe to us."""

    def __init__(
        self,
        setting: Setting,
        names: Names,
        package: str,
        scratch: str,
        journal: str,
        private: Sequence[int],
        guard: Callable[[Call], int],
    ) -> None:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, *map(ctypes.c_long, (1, 0, 0, 0)))
        new = os.O_RDWR | os.O_CREAT | os.O_TRUNC
        self._log = os.open(f"{scratch}/events", new)
        in_memory = getattr(os, "memfd_create", None)
        self._result = in_memory("result") if in_memory else os.open(f"{scratch}/result", new)
        self._channel, theirs = socket.socketpair()
        self._printed, self._printing = os.pipe()
        self.transcript = Transcript()
        self._process = os.fork()
        if not self._process:
            try:
                os.setpgid(0, 0)
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                os.dup2(self._printing, 1)
                os.dup2(self._printing, 2)
                ours = self._log, self._channel.detach(), self._printed, self._printing
                for descriptor in (*private, *ours):
                    os.close(descriptor)
                for name in _hidden_modules(names):
                    del sys.modules[name]
                host.serve(setting, package, host.Channels(theirs, self._result, scratch, journal))
            except Exception as problem:
                if getattr(problem, "errno", None) not in _OVERSEER_GONE:
                    sys.excepthook(*sys.exc_info())
            finally:
                os._exit(1)
        theirs.close()
        is_wanted = setting.places.environment.get("CLAIMCUBE_OBSERVE") != "python"
        self._channel.sendall(bytes([is_wanted and processes.can_be_read(self._process)]))
        self._listeners = socket.recv_fds(self._channel, 1, 1)[1]
        self.has_kernel = bool(self._listeners)
        self.tracer = Tracer(self._log, guard)
        # Nothing is written to the run's pipe while a cell runs, so it wakes us only as it closes.
        self._run, self._poll = private[0], select.poll()
        # The output is looked at after the channel, so an answer never overtakes it.
        for descriptor in (self._run, self._channel.fileno(), self._printed, *self._listeners):
            self._poll.register(descriptor, select.POLLIN)
        self.exit_code: int | None = None

    def send(self, request: bytes) -> None:
        with contextlib.suppress(OSError):  # its death is noticed by `wait`
            self._channel.sendall(request)

    def take_result(self) -> bytes:
        size = int.from_bytes(os.pread(self._result, host.HEADER, 0))
        os.pwrite(self._result, bytes(host.HEADER), 0)
        return os.pread(self._result, size, host.HEADER)

    def wait(self, timeout: float | None) -> tuple[int, str]:
        """The host's answer, or why there is none."""
        deadline = timeout and time.monotonic() + timeout
        while True:
            left = min(max(0, deadline - time.monotonic()), _BETWEEN_READS) if deadline else None
            ready = dict(self._poll.poll(1000 * (_BETWEEN_READS if left is None else left)))
            if self._run in ready:
                raise EOFError
            if ready.pop(self._printed, 0):
                self._read_output()
            self.transcript.save()
            if self._channel.fileno() in ready:
                self.tracer.read_log()
                with contextlib.suppress(OSError):
                    if answer := self._channel.recv(1):
                        return int.from_bytes(answer, signed=True), ""
                return 0, death(self.end())
            if deadline and time.monotonic() >= deadline:
                self.end()
                return 0, f"it was stopped after {timeout:g} s, which is its timeout"
            if not ready:
                self.tracer.read_log()
            for listener, state in ready.items():
                if state & select.POLLIN:
                    self.tracer.answer(listener)

    def _read_output(self) -> None:
        """All that the pipe holds now."""
        waiting = fcntl.ioctl(self._printed, termios.FIONREAD, bytes(4))
        if size := int.from_bytes(waiting, sys.byteorder):
            self.transcript.add(os.read(self._printed, size))

    def end_stragglers(self, folder: str | None) -> bool:
        """End what a cell left running, once it has closed its files in the folder, if it does."""
        if self.exit_code is not None or processes.children() == [self._process]:
            return True
        deadline = time.monotonic() + _TIME_TO_END
        while (is_open := bool(folder and _is_open(folder))) and time.monotonic() < deadline:
            for listener, state in self._poll.poll(1000 * _BETWEEN_READS):
                if listener in self._listeners and state & select.POLLIN:
                    self.tracer.answer(listener)
            self._read_output()
        self.end()
        return not is_open

    def end(self) -> int:
        """End it and all that it started."""
        if self.exit_code is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process, signal.SIGKILL)
            self.exit_code = os.waitstatus_to_exitcode(os.waitpid(self._process, 0)[1])
            _end_orphans()
            self._read_output()
            self.tracer.read_log()
        return self.exit_code

    def close(self, gently: bool) -> None:
        """Gently, it first writes out any file that its cells left open."""
        if gently:
            self._poll.unregister(self._run)
            with contextlib.suppress(OSError):
                self._channel.shutdown(socket.SHUT_WR)
            self.wait(_TIME_TO_END)
        self.end()
        self.transcript.save(at_once=True)
        self.transcript.take()
        ours = self._log, self._result, self._channel.detach(), self._printed, self._printing
        for descriptor in (*ours, *self._listeners):
            os.close(descriptor)
