"""The process of which the workers of a round are forks."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
from typing import NoReturn

from .server import Server, wait_for


def launch(descriptor: int) -> None:
    """Fork a worker for each pair of a socket and an output file, and end each when asked to.

    All end when claimcube does, however that happens.
    """
    control, workers = socket.socket(fileno=descriptor), set[int]()

    def end(worker: int) -> int:
        workers.remove(worker)
        with contextlib.suppress(ProcessLookupError, PermissionError):  # all of it has ended
            os.killpg(worker, signal.SIGKILL)
        return wait_for(worker)

    try:
        while (request := socket.recv_fds(control, 32, 2))[0]:
            if not (files := request[1]):
                control.send(b"%d" % end(int(request[0])))
                continue
            if not (worker := os.fork()):
                control.close()
                _work(*files)
            os.setpgid(worker, worker)
            workers.add(worker)
            for file in files:
                os.close(file)
            control.send(b"%d" % worker)
    finally:
        for worker in list(workers):
            end(worker)


def _work(channel: int, output: int) -> NoReturn:
    try:
        for stream in (1, 2):
            os.dup2(output, stream)
        server = Server(channel)
        server.serve(server)
    finally:
        os._exit(0)
