"""What runs on a Dask worker, whose threads each keep a local slot."""

import contextlib
import os
import pickle
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from claimcube.cache import cache_folder
from claimcube.claimfiles.model import Experiment, Input
from claimcube.errors import UsageError
from claimcube.git import Checkout
from claimcube.results.cells.devices import Capacity
from claimcube.results.cells.job import Job, places_of
from claimcube.results.cells.slots import LocalSlot
from claimcube.results.contract import RunOptions
from claimcube.results.dependencies.current import CurrentValues
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.of_claim_files import Scope
from claimcube.results.dependencies.of_variables import OF_THE_MACHINE, READ_NATIVELY, is_exempt
from claimcube.results.dependencies.paths import matcher
from claimcube.results.dependencies.places import Names, is_within
from claimcube.results.fingerprints import Fingerprints
from claimcube.results.inputs import Inputs, Unavailable
from claimcube.results.workers import journal
from claimcube.results.workers.environment import THREAD_VARIABLES
from claimcube.results.workers.messages import Program, Reply, decoded
from claimcube.results.workers.process import WorkerDied

_BUDGET = 0.25  # a task costs Dask milliseconds, so quick cells travel in larger batches
# A job that is cancelled ends its processes one by one. If this worker goes within these seconds,
# Dask hands the cell to another, and its death is not taken for the cell's failure.
_LAST_MOMENTS = 2.0


@dataclass(frozen=True)
class Order:
    """What a worker needs to find the job's code and inputs for itself."""

    id: str
    experiment: Experiment
    own_inputs: dict[str, Path]
    stand_ins: bool
    declared: dict[str, str]
    root: Path
    timeout: float | None
    fresh: bool
    checkout: Checkout | None
    variables: dict[str, str | None]
    target: str | Program  # this and the next rest on the grid, which is not sent
    inherited: tuple[str, ...]
    marker: Path | None  # a file in the client's cache, if cells keep their folders there


_SENT = matcher((*READ_NATIVELY, *THREAD_VARIABLES))


def _is_the_workers_own(name: str) -> bool:
    return bool(is_exempt(name) or OF_THE_MACHINE.match(name))


def variables_for_workers(clients: Mapping[str, str]) -> dict[str, str | None]:
    """The settings of libraries, which Dask sets too. Of any other, only the name is sent."""
    shared = (name for name in clients if not _is_the_workers_own(name))
    return {name: clients[name] if _SENT.match(name) else None for name in shared}


def _environment(order: Order) -> dict[str, str]:
    """A cell sees no variable that it would not see on the client, but for this machine's own."""
    kept = {n: v for n, v in os.environ.items() if n in order.variables or _is_the_workers_own(n)}
    return kept | {name: value for name, value in order.variables.items() if value is not None}


def _local_cache() -> Path:
    """The user's cache may be on a network disk, where SQLite is not safe."""
    from distributed import get_worker

    return Path(get_worker().local_directory, "claimcube")


_thread = threading.local()
_slots: dict[str, list[LocalSlot]] = {}
_projects: dict[str, tuple[Names, str]] = {}  # by run, with the folder of its journals
_released: set[str] = set()
_finding = threading.Lock()  # an input's function changes the import system while it runs
_capacities: dict[str, Capacity] = {}  # by worker, since one process may have several


def _capacity() -> Capacity:
    from distributed import get_worker

    worker = get_worker()
    with _finding:
        if worker.address not in _capacities:
            _capacities[worker.address] = Capacity(worker.state.nthreads)
        return _capacities[worker.address]


def serve(arguments: bytes) -> bytes:
    from distributed import get_worker

    order, cells = pickle.loads(arguments)
    run_id = order.id.partition(" ")[0]
    answer: Reply | WorkerDied | str
    try:
        if run_id in _released:
            raise WorkerDied("its run has ended")
        if getattr(_thread, "order_id", None) != order.id:
            _begin(order, run_id)
        with _capacity().held(_thread.job.setting) as devices:
            answer = _thread.slot.run(_thread.job, cells._replace(devices=devices), lambda: None)
        if decoded(answer.ran[-1].outcome, "").was_interrupted:
            time.sleep(_LAST_MOMENTS)
        if answer.unseen and _thread.job.setting.places.root != os.path.realpath(order.root):
            answer = f"its copy of the project cannot be compared, since {answer.unseen.why}"
    except (UsageError, Unavailable) as problem:
        answer = str(problem)
    except WorkerDied as death:
        answer = death
        time.sleep(_LAST_MOMENTS)
    return pickle.dumps((get_worker().address, answer))


def _begin(order: Order, run_id: str) -> None:
    # Another commit's checkout is at the client's path alone.
    experiment = order.experiment if order.checkout else _localised(order.experiment, order.root)
    cache = order.marker.parents[1] if order.marker else cache_folder()
    if order.marker and not order.marker.exists():
        raise UsageError(f"it cannot see {cache}: put the cache on a shared disk, with --cache")
    options = RunOptions(cache, checkout=order.checkout, timeout=order.timeout, fresh=order.fresh)
    local = _local_cache()
    with _finding, contextlib.closing(Fingerprints(local)) as fingerprints:
        inputs = Inputs(options.cache, order.own_inputs, order.stand_ins, order.checkout, local)
        found = [inputs.find(item) for item in experiment.inputs]
        places = places_of(experiment, options)._replace(environment=_environment(order))
        if not is_within(places.working_folder, places.root):
            places = places._replace(working_folder=places.root)
        job = Job(experiment, found, CurrentValues(Machine(places, fingerprints)), options)
    job.target = order.target
    job.setting = job.setting._replace(local_cache=str(local), inherited=order.inherited)
    for each, value in job.declared.items():
        if value != order.declared.get(str(each)) and not isinstance(each, Scope):
            raise UsageError(f"its {each} differs from this machine's")
    _projects[run_id] = job.current.machine.names, str(local)
    if getattr(_thread, "epoch", None) != (epoch := order.id.rpartition(" ")[0]):
        if hasattr(_thread, "slot"):
            _thread.slot.close()
        _thread.slot, _thread.epoch = LocalSlot(_BUDGET), epoch
        _slots.setdefault(run_id, []).append(_thread.slot)
    if run_id in _released:
        _thread.slot.interrupt()
    _thread.job, _thread.order_id = job, order.id


def _localised(experiment: Experiment, there: Path) -> Experiment:
    """A worker that was started in a copy of the project uses it; else the client's paths."""
    claim_file = experiment.claim_file
    if not (Path.cwd() / claim_file.relative_to(there)).exists():
        return experiment

    def here(path: Path) -> Path:
        return Path.cwd() / path.relative_to(there) if path.is_relative_to(there) else path

    def local(item: Input) -> Input:
        return replace(item, claim_file=here(item.claim_file), path=item.path and here(item.path))

    inputs = tuple(map(local, experiment.inputs))
    return replace(experiment, claim_file=here(claim_file), inputs=inputs)


def being_written(run_id: str, but_by: str) -> tuple[str, dict[str, bool]]:
    """The root of this worker's project, and what its running cells have written there."""
    if run_id not in _projects:
        return "", {}
    names, local = _projects[run_id]
    paths = journal.being_written(local, but_by)
    return names.places.root, {names.key(path): is_new for path, is_new in paths.items()}


def release(run_id: str) -> None:
    _projects.pop(run_id, None)
    _released.add(run_id)
    for slot in _slots.pop(run_id, []):
        slot.interrupt()
