"""The same cells on Dask distributed. Each worker must show the same code and inputs."""

import contextlib
import math
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from claimcube.errors import UsageError, needing_extra
from claimcube.files import write_text
from claimcube.results.cells import cluster_worker
from claimcube.results.cells.cluster_worker import Order, variables_for_workers
from claimcube.results.cells.job import Job, root_of
from claimcube.results.cells.slots import Slot
from claimcube.results.contract import RunOptions
from claimcube.results.dependencies.activity import Activity
from claimcube.results.dependencies.paths import DRAFTS
from claimcube.results.workers.messages import Cells, Reply
from claimcube.results.workers.process import WorkerDied

_PATIENCE = 30  # seconds to wait for the scheduler, and for a worker with GPUs among others
_QUIET_WAIT = 5  # seconds without any worker, before the run says that it waits
_BETWEEN_LOOKS = 0.5  # seconds
_MOST_DEATHS = 3  # of workers under one batch, as Dask allows
RESOURCE = "GPU"


@contextlib.contextmanager
def cluster_slots(options: RunOptions) -> Iterator[Sequence[Slot]]:
    address = options.scheduler
    with needing_extra("cluster", "--scheduler"):
        from distributed import Client
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as problem:
        raise UsageError(f"--scheduler {address} cannot be reached: {problem}") from None
    with client:
        cluster = _Cluster(client, options)
        cluster.look()
        watcher = threading.Thread(target=cluster.watch, daemon=True)
        watcher.start()
        try:
            yield cluster.slots
        finally:  # after Ctrl-C too, since Dask cannot stop a task that has begun
            cluster.ended.set()
            watcher.join()
            with contextlib.suppress(OSError):
                if cluster.marker:
                    cluster.marker.unlink()
            with contextlib.suppress(OSError):
                client.run(cluster_worker.release, cluster.run_id, on_error="ignore")


class _Cluster:
    def __init__(self, client: Any, options: RunOptions) -> None:
        self.client, self._options = client, options
        self.restarts = 0  # each makes every worker forget what it has loaded
        self.run_id = uuid.uuid4().hex
        self._refused: dict[str, dict[str, str]] = {}
        self._lock = threading.Lock()
        self.marker: Path | None = None
        self.slots: list[Slot] = []
        self.ended = threading.Event()
        self.most_gpus: float | None = None  # that any worker declares; None while there is none

    def _workers(self) -> list[tuple[str, int, float]]:
        """Each one's address, threads and GPUs."""
        found = self.client.scheduler_info(n_workers=-1)["workers"].items()
        return [(at, w["nthreads"], w["resources"].get(RESOURCE, 0)) for at, w in found]

    def look(self) -> None:
        """Two slots a thread, so that a worker has its next batch at hand."""
        workers = self._workers()
        self.most_gpus = max((gpus for _, _, gpus in workers), default=None)
        count = self._options.jobs or 2 * max(1, sum(threads for _, threads, _ in workers))
        self.slots += [_ClusterSlot(self) for _ in range(count - len(self.slots))]

    def watch(self) -> None:
        """Workers may come at any time, as from a queue of jobs."""
        last_seen: float | None = time.monotonic()
        while not self.ended.wait(_BETWEEN_LOOKS):
            with contextlib.suppress(OSError):  # the slots will say that the scheduler is gone
                self.look()
            if self.most_gpus is not None:
                last_seen = time.monotonic()
            elif last_seen and time.monotonic() - last_seen > _QUIET_WAIT:
                self._options.progress.warned(f"{self._options.scheduler} has no worker: waiting")
                last_seen = None

    def order(self, job: Job) -> Order:
        own = {found.name: Path(found.label) for found in job.inputs if found.origin == "own"}
        stand_ins = any(found.origin == "stand-in" for found in job.inputs)
        experiment = replace(job.experiment, grid={}, published=())
        own = {name: path.absolute() for name, path in own.items()}
        root, fresh = root_of(experiment.claim_file), self._options.fresh
        name, checkout = f"{self.run_id} {self.restarts} {id(job)}", self._options.checkout
        declared = {str(each): value for each, value in job.declared.items()}
        variables = variables_for_workers(job.setting.places.environment)
        return Order(
            name,
            experiment,
            own,
            stand_ins,
            declared,
            root,
            job.timeout,
            fresh,
            checkout,
            variables,
            job.target,
            job.setting.inherited,
            self._shared_cache(job),
        )

    def _shared_cache(self, job: Job) -> Path | None:
        """A file that only a worker on this cache's disk can see, if the job's cells need that."""
        if not (job.origin.has_folder or job.needs):
            return None
        with self._lock:
            if not self.marker:
                self.marker = Path(job.setting.places.cache, DRAFTS, f"run-{self.run_id}")
                write_text(self.marker, "")
        return self.marker

    def refuse(self, job: Job, worker: str, why: str) -> None:
        with self._lock:
            refused = self._refused.setdefault(job.state, {})
            if worker not in refused:
                self._options.progress.warned(f"worker {worker} is refused: {why}")
            refused[worker] = why

    def restriction(self, job: Job) -> dict[str, Any]:
        with self._lock:
            refused = dict(self._refused.get(job.state, {}))
        if not refused:
            return {}
        workers = self._workers()
        able = [address for address, _, gpus in workers if gpus >= job.setting.gpus]
        if not (trusted := [address for address in able if address not in refused]):
            if not able:  # they have left, and others may come
                return {}
            raise UsageError(f"every worker is refused: {refused[able[0]]}")
        # Loose, so that the task moves on if they die; whoever gets it is checked in turn.
        # Dask would then waive a resource too, so `serve` hands back what a worker cannot run.
        return {"workers": trusted, "allow_other_workers": True}


class _ClusterSlot:
    def __init__(self, cluster: _Cluster) -> None:
        self._cluster = cluster
        self._woken = threading.Event()
        self._stopped = False

    def run(self, job: Job, cells: Cells, on_loaded: Callable[[], None]) -> Reply:
        from distributed import KilledWorker

        cluster, deaths = self._cluster, 0
        while not self._stopped:
            self._woken.clear()
            arguments = pickle.dumps((cluster.order(job), cells))  # opaque to Dask's graph walk
            where = cluster.restriction(job)
            if job.setting.gpus:
                where["resources"] = {RESOURCE: job.setting.gpus}
            future = cluster.client.submit(cluster_worker.serve, arguments, pure=False, **where)
            self._wait_for(future, job)
            try:
                if self._stopped:
                    break
                worker, answer = pickle.loads(future.result())
            except KilledWorker:
                raise WorkerDied("each Dask worker that tried it died") from None
            except Exception as problem:
                raise UsageError(f"the cluster failed: {problem!r}") from None
            if isinstance(answer, WorkerDied):
                if (deaths := deaths + 1) == _MOST_DEATHS:
                    raise answer
                continue
            if isinstance(answer, Reply):
                return answer._replace(worker=worker)
            cluster.refuse(job, worker, answer)
        return Reply([], {}, Activity())

    def _wait_for(self, future: Any, job: Job) -> None:
        future.add_done_callback(lambda _: self._woken.set())
        wanted, deadline = job.setting.gpus, time.monotonic() + _PATIENCE
        while not (future.done() or self._stopped):
            if (most := self._cluster.most_gpus) is None or most >= wanted:
                deadline = time.monotonic() + _PATIENCE
            elif time.monotonic() > deadline:
                raise UsageError(
                    f"{job.experiment.id} takes gpus = {wanted:g}, and no worker has as many: "
                    f'start them with --resources "{RESOURCE}={math.ceil(wanted)}"'
                )
            self._woken.wait(0.2)
            self._woken.clear()

    def written_elsewhere(self, job: Job, reply: Reply) -> dict[str, bool]:
        """Workers that have copies of the project may write the same names, and never meet."""
        cluster = self._cluster
        asking = cluster_worker.being_written, cluster.run_id, reply.journal
        found = cluster.client.run(*asking, on_error="ignore")
        root = found.get(reply.worker, ("", {}))[0]
        shared = (written for their_root, written in found.values() if their_root == root)
        return {key: is_new for written in shared for key, is_new in written.items()}

    def refuse(self, job: Job, reply: Reply, why: str) -> None:
        self._cluster.refuse(job, reply.worker, why)

    def restart(self) -> None:
        self._cluster.restarts += 1

    def interrupt(self) -> None:
        self._stopped = True
        self._woken.set()

    def close(self) -> None:
        pass
