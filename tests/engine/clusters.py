"""The manual's Dask commands, nanny and all, on free ports and with two stand-in GPUs."""

import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import gpus


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def of_the_manual(home):
    port = free_port()
    page = (Path(__file__).parents[2] / "docs/cluster.md").read_text()
    lines = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1]
    lines = lines.replace("8786", str(port)).replace("8787", "0").splitlines()
    scheduler, worker, check = (shlex.split(line.removesuffix("&")) for line in lines)
    environment = {**os.environ, "HOME": str(home), "DASK_TEMPORARY_DIRECTORY": f"{home}.local"}
    environment["PATH"] = gpus.install(Path(f"{home}.driver"), "A100", "A100")
    (settings := home / "dask.yaml").write_text("distributed: {worker: {resources: {GPU: 2}}}")
    environment["DASK_CONFIG"] = str(settings)
    for name in ("CLAIMCUBE_CACHE", "XDG_CACHE_HOME", "CUDA_VISIBLE_DEVICES"):
        environment.pop(name, None)
    with contextlib.ExitStack() as stack:
        for words in (scheduler, worker):
            process = subprocess.Popen(
                [sys.executable, "-m", *words],
                cwd=home,
                env=environment,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            stack.enter_context(process)
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
        yield SimpleNamespace(options=check[2:], home=home)
