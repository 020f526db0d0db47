"""Work that the kernel cannot report rests on every file that it could have read."""

import shutil
import socketserver
import subprocess
import sys
import threading

import pytest
from projects import command_after
from scoring import experiments, on_linux, scores

import claimcube

pytestmark = on_linux


class Daemon(socketserver.StreamRequestHandler):
    """Runs the script that it is sent, as a scheduler or a container's engine does."""

    def handle(self):
        self.wfile.write(subprocess.check_output([sys.executable, self.rfile.readline().strip()]))


@pytest.fixture(params=["unix", "tcp"])
def daemon(request, tmp_path):
    if request.param == "unix":
        server = socketserver.UnixStreamServer(str(tmp_path / "socket"), Daemon)
    else:
        server = socketserver.TCPServer(("127.0.0.1", 0), Daemon)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    with server:
        yield server
        server.shutdown()


def test_a_script_that_a_daemon_runs(project, daemon):
    body = f"""
        import socket
        def score():
            with socket.socket({int(daemon.address_family)}) as to:
                to.connect({daemon.server_address!r})
                to.sendall(b"train.py\\n")
                return float(to.makefile().read())"""
    experiments(project, {"e": body})
    project.write("train.py", "print(0.9)")
    assert "t/e rests on every file of the project, since it connects" in project("record").text
    project.write("README.md", "")
    project.edit("claims/t.toml", "0.5", "0.6")
    assert project.check().cells_run == 0
    project.write("train.py", "print(0.1)")
    assert project("check", "--strict").code == 1


def test_a_connection_between_a_cells_own_processes_hands_nothing_over(project):
    body = """
        import multiprocessing, socket
        def score():
            with socket.create_server(("127.0.0.1", 0)) as own, multiprocessing.Manager() as shared:
                socket.create_connection(own.getsockname()).close()
                return shared.list([0.9])[0]"""
    experiments(project, {"e": body})
    assert scores() == {"e": 0.9}
    project.write("other.py", "")
    assert project.check().cells_run == 0


@pytest.mark.parametrize("data", ["data", "../data"])
def test_data_under_a_bind_mount(project, data):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs user namespaces")
    project.write("../mounted/n", "0")
    script = f"mount --bind {data} ../mounted && cat ../mounted/n"
    experiments(project, {"e": f"score = lambda: says(*{unshare}, 'sh', '-c', {script!r})"})
    for score in (0.9, 0.1):
        project.write(f"{data}/n", str(score))
        assert scores() == {"e": score}


NATIVE_READ = "import pyarrow.csv\nscore = lambda: pyarrow.csv.read_csv('d.csv')['x'][0].as_py()"
# The overseer is refused a cell's memory, as under Yama's scope 2, which root is not subject to.
REFUSES_MEMORY = """
import os, sys
_open = os.open
def refusing(path, *rest, **keywords):
    if str(path).endswith("/mem") and {condition}:
        raise PermissionError(13, "Permission denied")
    return _open(path, *rest, **keywords)
os.open = refusing
"""


@pytest.mark.parametrize("condition", ["True", "sys._getframe(1).f_code.co_name == 'decoded'"])
def test_a_process_whose_memory_cannot_be_read(project, monkeypatch, condition):
    site = project.write("../site/sitecustomize.py", REFUSES_MEMORY.format(condition=condition))
    monkeypatch.setenv("PYTHONPATH", str(site.parent))
    experiments(project, {"e": "score = lambda: says('cat', 'n')"})
    project.write("n", "0.9")
    assert "on every file of the project" in project("record").text
    project.write("n", "0.1")
    assert project("check", "--strict").code == 1


def test_under_another_listener_a_native_read_counts_and_a_reused_result_says_so(project):
    # Linux gives a process one listener. This one is told of no call.
    listening = (
        "from claimcube.results.tracing import seccomp as s; "
        "s._filter = lambda _: [s._Step(s._RETURN, s._ALLOW)]; s.report_calls(False)"
    )
    experiments(project, {"e": NATIVE_READ})
    project.write("d.csv", "x\n0.9")
    warning = "the system did not report the files"
    assert warning in project.process("record", command=command_after(listening)).text
    reused = project.check()
    assert reused.cells_run == 0 and warning in reused.text
    project.write("d.csv", "x\n0.1")
    assert claimcube.check(strict=True).exit_code == 1


def test_tracing_needs_no_call_that_dockers_profile_refuses(project):
    """That profile fails `personality` for most arguments; here it fails for all."""
    refusing = (
        "from claimcube.results.tracing import seccomp as s, syscalls as c; "
        "number = 135 if c.MACHINE == 'x86_64' else 92; "
        "s._filter = lambda _: [s._Step(s._LOAD, 0), s._Step(s._IF_EQUAL, number, 'no'), "
        "s._Step(s._RETURN, s._ALLOW), 'no', s._Step(s._RETURN, s._FAIL | 1)]; "
        "import os; os.close(s.report_calls(False))"
    )
    body = """
        def switches(): return __import__("resource").getrusage(0).ru_nvcsw
        def score():
            before = switches()
            for _ in range(2000): os.stat(os.__file__)
            return switches() - before"""
    experiments(project, {"e": body})
    ran = project.process("check", "--json", command=command_after(refusing))
    assert "did not report" not in ran.text
    assert ran.claim["estimate"] < 200  # each call that waited for the overseer would be one


def test_deleting_a_memo_that_an_unseen_program_may_have_read_reruns(project, monkeypatch):
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", "python")
    experiments(project, {"e": "score = lambda: says('sh', 'job.sh')"})
    project.write("job.sh", "[ -f memo ] || cp data memo; cat memo")
    for score in ("0.9", "0.1"):
        project.write("data", score)
        claimcube.check()
    (project.root / "memo").unlink()
    assert scores() == {"e": 0.1}
