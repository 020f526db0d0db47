"""Whether a connection may hand work to a process that is not traced."""

import fnmatch
import os
import socket
import sys

from . import exemptions, processes

_LISTENING = "0A"


def _is_service(address: str) -> bool:
    patterns = (p for row in exemptions.rows(exemptions.Service) for p in row.addresses.split())
    return any(fnmatch.fnmatchcase(address, pattern) for pattern in patterns)


def _is_ours(inodes: set[str]) -> bool:
    sockets = {f"socket:[{inode}]" for inode in inodes}
    return any(sockets & processes.open_files(process) for process in processes.descendants())


def _table(thread: int, name: str) -> list[list[str]]:
    return [line.split(maxsplit=9) for line in processes.text_of(thread, name).splitlines()[1:]]


def _on_a_path(thread: int, address: bytes) -> str:
    is_abstract = address.startswith(b"\0")
    name = os.fsdecode(address.replace(b"\0", b"@") if is_abstract else address.split(b"\0")[0])
    rows = _table(thread, "net/unix")
    inodes = {row[6] for row in rows if " ".join(row[7:]) == name}
    exists = inodes if is_abstract else os.path.exists(os.path.join(f"/proc/{thread}/cwd", name))
    return name if exists and not (_is_service(name) or _is_ours(inodes)) else ""


def _on_a_port(thread: int, host: str, port: int) -> str:
    is_local = host.startswith(("127.", "::ffff:127.")) or host in ("::1", "::", "0.0.0.0")
    rows = _table(thread, "net/tcp") + _table(thread, "net/tcp6")
    listening = [row for row in rows if row[3] == _LISTENING and row[1].endswith(f":{port:04X}")]
    inodes = {row[9].split()[0] for row in listening}
    if (is_local and not inodes) or (not is_local and _is_service(str(port))) or not port:
        return ""
    return "" if _is_ours(inodes) else f"{host}:{port}"


def stranger_at(thread: int, address: bytes) -> str:
    """The address in words, unless no one is there, or only the traced or the system."""
    family = int.from_bytes(address[:2], sys.byteorder)
    if family == socket.AF_UNIX:
        return _on_a_path(thread, address[2:])
    if family not in (socket.AF_INET, socket.AF_INET6) or len(address) < 8:
        return ""
    packed = address[4:8] if family == socket.AF_INET else address[8:24].ljust(16, b"\0")
    return _on_a_port(thread, socket.inet_ntop(family, packed), int.from_bytes(address[2:4]))
