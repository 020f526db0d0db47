"""Run the manual's Slurm recipe on a real one-node Slurm, with late workers and a cancelled one.

It needs root. Everything runs in a network of its own, which has only the loopback interface.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import claimcube

PAGE = Path(__file__).parents[1] / "docs" / "cluster.md"
PROGRAMS = "munged", "slurmctld", "slurmd", "sbatch", "unshare", "ip"
LATE, STEPS = 10, 20  # seconds until each worker is let in; steps of a training
SETTINGS = """
ClusterName=trial
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={0}/munge.socket
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/spool
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost CPUs=2 RealMemory=4000
PartitionName=all Nodes=localhost Default=YES State=DOWN
"""
TRAIN = f"""
import os, time
def fit(method, seed, folder):
    done = len(list(folder.iterdir()))
    for step in range(done, {STEPS}):
        print(os.environ.get("SLURM_JOB_ID"), step, file=open("../steps", "a"))
        (folder / f"{{step}}={{seed * seed + (1 + seed / 10) * (method == 'ours')}}").touch()
        time.sleep(0.05)
    return {{"resumed_at": done}}
"""
EVALUATE = """
def score(model):
    return {"score": sum(float(path.name.partition("=")[2]) for path in model.iterdir())}
"""
CLAIMS = """
[experiment.train]
run = "train:fit"
outputs = "folder"
replicate = "seed"
grid.method = ["base", "ours"]
grid.seed = { count = 4 }
[experiment.test]
run = "evaluate:score"
needs.model = "train"
[claim.better]
experiment = "test"
value = 'score.sel(method="ours") - score.sel(method="base")'
above = 0
"""


def output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 90
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"waited in vain for {what}")
        time.sleep(0.05)


@contextlib.contextmanager
def running(*command: str, cwd: Path, is_quiet: bool = True) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        command, cwd=cwd, stderr=subprocess.DEVNULL if is_quiet else None
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def slurm(home: Path) -> Iterator[None]:
    home.chmod(0o755)  # munge wants its socket within everyone's reach
    (key := home / "munge.key").touch(0o600)
    key.write_bytes(os.urandom(128))
    (home / "slurm.conf").write_text(SETTINGS.format(home))
    os.environ["SLURM_CONF"] = str(home / "slurm.conf")
    files = [f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "seed", "log")]
    with contextlib.ExitStack() as stack:
        munged = "munged", "--foreground", f"--socket={home}/munge.socket", *files
        stack.enter_context(running(*munged, cwd=home))
        wait_for("munge", (home / "munge.socket").exists)
        for daemon in ("slurmctld", "slurmd"):
            stack.enter_context(running(daemon, "-D", cwd=home))
        wait_for("the node", lambda: "idle" in output("sinfo", "--Node"))
        try:
            yield
        finally:
            output("scancel", "--user=root")
            wait_for("the jobs to end", lambda: not output("squeue", "--noheader"))


def study(home: Path) -> int:
    (project := home / "project").joinpath("claims").mkdir(parents=True)
    (recipe,) = re.findall(r'```python title="on_slurm.py"\n(.*?)```', PAGE.read_text(), re.DOTALL)
    files = {"on_slurm.py": recipe, "train.py": TRAIN, "evaluate.py": EVALUATE}
    for name, text in (files | {"claims/t.toml": CLAIMS}).items():
        (project / name).write_text(text)
    (steps := home / "steps").touch()

    def jobs() -> list[str]:
        return sorted(output("squeue", "--noheader", "--format=%i").split())

    with running(sys.executable, "on_slurm.py", cwd=project, is_quiet=False) as run:
        wait_for("two jobs", lambda: len(jobs()) == 2)
        first, second = jobs()
        output("scontrol", "hold", second)
        time.sleep(LATE)
        output("scontrol", "update", "PartitionName=all", "State=UP")
        wait_for("a training", lambda: steps.read_text().count(f"{first} 3\n") >= 2)
        output("scancel", first)
        time.sleep(LATE)
        output("scontrol", "release", second)
        code = run.wait(120)
    by_job = [steps.read_text().count(f"{job} ") for job in (first, second)]
    os.chdir(project)
    again = claimcube.check(cache=home / "cache")
    resumed = int((claimcube.run("t/train", cache=home / "cache").resumed_at > 0).sum())
    is_same = claimcube.run("t/test", cache=home / "cache").equals(
        claimcube.run("t/test", cache=home / "local")
    )
    print(f"The recipe exited with {code}. Its two jobs took {by_job} of {8 * STEPS} steps.")
    print(f"{resumed} training resumed. A check here then ran {again.cells_run} cells.")
    print(f"The cube {'equals' if is_same else 'DIFFERS FROM'} that of a run on this machine.")
    return int(bool(code or again.cells_run or not (resumed and is_same and all(by_job))))


def main() -> int:
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        raise SystemExit(
            f"{', '.join(missing)} not found: apt-get install slurmctld slurmd slurm-client munge "
            "iproute2, and run this as root"
        )
    if sys.argv[1:] != ["--inside"]:
        return subprocess.call(["unshare", "--net", "--uts", sys.executable, __file__, "--inside"])
    subprocess.check_call(["hostname", "localhost"])
    subprocess.check_call(["ip", "link", "set", "lo", "up"])
    # Slurm looks names up with AI_ADDRCONFIG, to which 127.0.0.1 alone is no address.
    subprocess.check_call(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"])
    with tempfile.TemporaryDirectory() as name, slurm(Path(name)):
        return study(Path(name))


if __name__ == "__main__":
    sys.exit(main())
