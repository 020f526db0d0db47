"""The same cells on Dask distributed. Each worker must show the same code and inputs."""

import contextlib
import pickle
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from claimcube.errors import UsageError
from claimcube.labels import Label
from claimcube.results.cells import cluster_worker
from claimcube.results.cells.cluster_worker import Order, variables_for_workers
from claimcube.results.cells.job import Job, root_of
from claimcube.results.cells.slots import Slot
from claimcube.results.contract import RunOptions
from claimcube.results.dependencies.activity import Activity
from claimcube.results.workers.messages import Reply
from claimcube.results.workers.process import WorkerDied

_PATIENCE = 30  # seconds to wait for the scheduler, and for a first worker


@contextlib.contextmanager
def cluster_slots(options: RunOptions) -> Iterator[Sequence[Slot]]:
    address = options.scheduler
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--scheduler needs Dask: pip install distributed") from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as problem:
        raise UsageError(f"--scheduler {address} cannot be reached: {problem}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except Exception:  # the type of Dask's time-out differs between its releases
            raise UsageError(f"--scheduler {address} has no worker: start `dask worker`") from None
        cluster = _Cluster(client, options)
        # Two a thread, so that a worker has its next batch at hand.
        count = options.jobs or 2 * sum(client.nthreads().values())
        try:
            yield [_ClusterSlot(cluster) for _ in range(count)]
        finally:  # after Ctrl-C too, since Dask cannot stop a task that has begun
            with contextlib.suppress(OSError):
                client.run(cluster_worker.release, cluster.run_id, on_error="ignore")


class _Cluster:
    def __init__(self, client: Any, options: RunOptions) -> None:
        self.client, self._options = client, options
        self.restarts = 0  # each makes every worker forget what it has loaded
        self.run_id = uuid.uuid4().hex
        self._refused: dict[str, dict[str, str]] = {}
        self._lock = threading.Lock()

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
        )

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
        if not (trusted := [w for w in self.client.nthreads() if w not in refused]):
            raise UsageError(f"every worker is refused: {next(iter(refused.values()))}")
        # Loose, so that the task moves on if they die; whoever gets it is checked in turn.
        return {"workers": trusted, "allow_other_workers": True}


class _ClusterSlot:
    def __init__(self, cluster: _Cluster) -> None:
        self._cluster = cluster
        self._woken = threading.Event()
        self._stopped = False

    def run(self, job: Job, points: list[dict[str, Label]], on_loaded: Callable[[], None]) -> Reply:
        from distributed import KilledWorker

        cluster = self._cluster
        while not self._stopped:
            self._woken.clear()
            arguments = pickle.dumps((cluster.order(job), points))  # opaque to Dask's graph walk
            future = cluster.client.submit(
                cluster_worker.serve, arguments, pure=False, **cluster.restriction(job)
            )
            future.add_done_callback(lambda _: self._woken.set())
            while not (future.done() or self._stopped):
                self._woken.wait(0.2)
                self._woken.clear()
            try:
                if self._stopped:
                    break
                worker, answer = pickle.loads(future.result())
            except KilledWorker:
                raise WorkerDied("each Dask worker that tried it died") from None
            except Exception as problem:
                raise UsageError(f"the cluster failed: {problem!r}") from None
            if isinstance(answer, WorkerDied):
                raise answer
            if isinstance(answer, Reply):
                return answer._replace(worker=worker)
            cluster.refuse(job, worker, answer)
        return Reply([], {}, Activity())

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
