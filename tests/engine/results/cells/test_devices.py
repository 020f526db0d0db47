"""`gpus`, on stand-in devices."""

import gpus
import pytest
from projects import has_ended

import claimcube
from claimcube.results.cells.devices import Devices
from claimcube.results.dependencies.of_hardware import Gpu, visible_gpus

EXPERIMENT = "[experiment.e]\nrun = 'trial:measure'\ngrid.i = { count = 8 }\ngpus = "
CLAIM = "[claim.c]\nvalue = 'jax.max(\"i\")'\nat_most = 1"


@pytest.fixture
def machine(project, tmp_path_factory, monkeypatch):
    """Gives the machine stand-ins of these models."""
    project.write("trial.py", gpus.CELL)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return lambda *models: monkeypatch.setenv(
        "PATH", gpus.install(tmp_path_factory.mktemp("driver") / "bin", *models)
    )


@pytest.mark.parametrize(("wanted", "sharers"), [(1, 1), (2, 1), (0.5, 2)])
def test_no_device_is_held_by_more_cells_than_fit(project, machine, wanted, sharers):
    machine("A100", "A100")
    project.claims(f"{EXPERIMENT}{wanted}")
    cube = claimcube.run("t/e", jobs=5)
    assert (cube.on_0 + cube.on_1 == max(1, wanted)).all()
    assert max(gpus.most_at_once(cube, cube[f"on_{n}"] == 1) for n in range(2)) <= sharers
    assert (cube.jax == (0.375 if wanted < 1 else 0)).all()


def test_the_model_counts_and_the_number_does_not(project, machine, monkeypatch):
    project.claims(EXPERIMENT.replace("8", "1") + "1", CLAIM)
    machine()
    assert "takes gpus = 1, and this machine has none" in project.check().claim["reason"]
    machine("A100", "A100")
    assert project.check().cells_run == 1
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert project.check().cells_run == 0
    machine("H100", "H100")
    assert list(claimcube.explain("t/c").reruns) == ["it ran on A100, and this machine has H100"]
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    machine()
    assert (project.check().code, project.check().cells_run) == (0, 0)


def test_nothing_that_a_cell_started_outlives_its_hold_on_the_device(project, machine):
    machine("A100")
    trial = """
    import os, subprocess
    def measure(i):
        left = sum(os.path.exists(f"/proc/{pid}") for pid in open("pids").read().split())
        print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid, file=open("pids", "a"))
        return {"left": left}
    """
    project.write("trial.py", trial)
    pids = project.write("pids", "")
    project.claims(EXPERIMENT.replace("8", "2") + "1\nignore = ['pids']")
    assert claimcube.run("t/e").left.values.tolist() == [0, 0]
    assert all(has_ended(int(pid)) for pid in pids.read_text().split())


@pytest.mark.parametrize("keys", ["1.5", "-1", "nan", "inf", "1\nisolate = false"])
def test_a_number_of_devices_that_cannot_be_handed_out_is_refused(project, keys):
    project.claims(EXPERIMENT + keys, CLAIM)
    assert "gpu" in project.check().json["error"].lower()


@pytest.mark.parametrize(
    ("visible", "due"),
    [
        (None, [("GPU-00", "A100"), ("GPU-11", "T4")]),
        ("", []),
        ("GPU-1", [("GPU-1", "T4")]),
        ("1,-1,0", [("1", "A100 or T4")]),
        ("0,0,7", [("0", "A100 or T4")]),
    ],
)
def test_devices_of_two_models_are_told_apart_only_where_that_is_sure(tmp_path, visible, due):
    environment = {"PATH": gpus.install(tmp_path / "bin", "A100", "T4")}
    if visible is not None:
        environment["CUDA_VISIBLE_DEVICES"] = visible
    assert visible_gpus(environment) == due


def test_ten_tenths_fit_on_a_device():
    devices = Devices([Gpu("0", "A100")])
    assert all(devices.take(0.1) for _ in range(10)) and not devices.has_room(0.1)
