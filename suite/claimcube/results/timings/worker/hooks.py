"""Trace a worker, with the hooks that the cache uses."""

from __future__ import annotations

import os
import socket
import sys
from typing import Any

from .imports import Bytecode, of_tracing


def start_tracing(channel: socket.socket, log: str, wants_kernel: bool, bytecode: Bytecode) -> Any:
    """Gives the record of entered functions. The kernel's listener goes over the channel."""
    reporter, install = of_tracing("reporter"), of_tracing("install")
    listener = of_tracing("seccomp").report_calls(False) if wants_kernel else None
    sent = b"" if listener is None else listener.to_bytes(4, sys.byteorder)
    channel.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, sent)])
    os.environ.update({reporter.LOG: log, reporter.OWN: ""})
    if listener is None:
        os.environ[reporter.WITHOUT_KERNEL] = os.devnull
    else:
        os.close(listener)
    _, sources = install.set_hooks()
    sources.compiled = bytecode.compiled
    return sources.functions
