"""The machine's GPUs, and the dependency on a GPU's model."""

import functools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from claimcube.results.dependencies.contract import Dependency
from claimcube.results.dependencies.machine import Machine

VISIBLE = "CUDA_VISIBLE_DEVICES"
_UNKNOWN = "an unknown model"
_PATIENCE = 60  # seconds, for a driver that must first wake its devices


class Gpu(NamedTuple):
    id: str  # as CUDA_VISIBLE_DEVICES takes it
    model: str


@functools.cache
def _installed(path: str | None) -> list[tuple[str, str, str]]:
    """Each one's index, UUID and model. Unlike CUDA, this tool takes none of their memory."""
    import shutil
    import subprocess

    if not (tool := shutil.which("nvidia-smi", path=path)):
        return []
    asking = [tool, "--query-gpu=index,uuid,name", "--format=csv,noheader"]
    try:
        listed = subprocess.check_output(asking, stderr=subprocess.DEVNULL, timeout=_PATIENCE)
    except (OSError, subprocess.SubprocessError):
        return []
    rows = (line.split(",", 2) for line in listed.decode(errors="replace").splitlines())
    return [(row[0].strip(), row[1].strip(), row[2].strip()) for row in rows if len(row) == 3]


def visible_gpus(environment: Mapping[str, str]) -> list[Gpu]:
    """Those that CUDA_VISIBLE_DEVICES names, or else all."""
    installed = _installed(environment.get("PATH"))
    models = sorted({model for _, _, model in installed})
    # By default CUDA numbers the fastest first, and so not as the driver's tool does.
    has_our_numbers = len(models) == 1 or environment.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    if VISIBLE not in environment:
        return [Gpu(index if has_our_numbers else uuid, model) for index, uuid, model in installed]
    gpus = []
    for name in dict.fromkeys(word.strip() for word in environment[VISIBLE].split(",")):
        is_a_number = name.isdecimal() and not (installed and int(name) >= len(installed))
        if not (is_a_number or name.startswith(("GPU-", "MIG-"))):
            break  # as CUDA does, at the first that it does not know
        own = [
            model
            for index, uuid, model in installed
            if uuid.startswith(name) or (has_our_numbers and index == name)
        ]
        gpus.append(Gpu(name, " or ".join(own or models) or _UNKNOWN))
    return gpus


class GpuModel(Dependency, frozen=True):
    """Of the devices that a cell was given. Where there is none, a result from any is used."""

    def __str__(self) -> str:
        return "the GPU's model"

    def value(self, machine: Machine) -> str:
        return models_of(visible_gpus(machine.places.environment))

    def holds(self, then: str, now: str, machine: Machine) -> bool:
        return not now or set(then.splitlines()) <= set(now.splitlines())

    def change(self, then: str, now: str) -> str:
        old, new = (" and ".join(models.splitlines()) for models in (then, now))
        return f"it ran on {old}, and this machine has {new}"


def models_of(gpus: Iterable[Gpu]) -> str:
    return "\n".join(sorted({gpu.model for gpu in gpus}))
