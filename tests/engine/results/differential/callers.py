"""Ways in which a cell reaches the `score()` of a module that is edited.

Each is the text of a module, in which `M` stands for the edited one. None looks a name up at run
time, which would make every new function count.
"""

import re

_MEASURE = "\ndef measure(seed): return {'x': float(reach(seed))}\n"
_DIRECT = "def reach(seed):\n    import M\n    return M.score()\n"
_THREAD = """
import threading, M
def reach(seed):
    found = []
    worker = threading.Thread(target=lambda: found.append(M.score()))
    worker.start(), worker.join()
    return found[0]"""
_FORK = """
import os, signal, M
def reach(seed):
    ours, theirs = os.pipe()
    if not (child := os.fork()):
        try: os.write(theirs, b'%r' % float(M.score())), {end}
        finally: os._exit(0)
    os.close(theirs)
    number = os.read(ours, 99)
    {kill}
    os.waitpid(child, 0)
    return number"""
_POOL = """
import multiprocessing
def work():
    import M
    return M.score()
def reach(seed):
    with multiprocessing.get_context({!r}).Pool(1) as pool: return pool.apply(work)"""
# Its worker outlives the first cell, and loads the module only for the second.
_LASTING_POOL = """
import concurrent.futures, multiprocessing
POOL = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context('fork'))
def unused(): pass
def work(seed):
    if not seed: return 0
    import M
    return M.score()
def reach(seed): return POOL.submit(work, seed).result()"""
_CHILD = """
import subprocess, sys
def reach(seed):
    line = 'import os, M; print(M.score(), flush=True); {then}'
    return subprocess.run([sys.executable, *{flags}, '-c', line], stdout=-1).stdout"""
_MODULES = {
    "direct": _DIRECT,
    "shared": _DIRECT,
    "command": _DIRECT + "print('{\"x\": %r}' % float(reach(0)))",
    "thread": _THREAD,
    "fork": _FORK.format(end="", kill=""),
    "killed_fork": _FORK.format(end="signal.pause()", kill="os.kill(child, signal.SIGKILL)"),
    "fork_that_executes": _FORK.format(end="os.execvp('true', ['true'])", kill=""),
    "forked_pool": _POOL.format("fork"),
    "spawned_pool": _POOL.format("spawn"),
    "served_pool": _POOL.format("forkserver"),  # the default from Python 3.14
    "pool_shared": _LASTING_POOL,
    "child": _CHILD.format(then="", flags=[]),
    "killed_child": _CHILD.format(then="os.kill(os.getpid(), 9)", flags=[]),
    "child_without_hooks": _CHILD.format(then="", flags=["-E"]),
}
# With `own`, the edited module is the experiment's, and is loaded before its cells begin.
CALLERS = [*_MODULES, "own", "own_shared"]
OWN_MEASURE = "def measure(seed): return {'x': float(score())}\n"


def set_up(project, caller, module, python):
    """Gives an experiment's keys. A caller that is `shared` has `isolate = false`."""
    if caller in _MODULES:
        text, module = re.sub(r"\bM\b", module, _MODULES[caller]), f"{caller}_{module}"
        project.write(f"{module}.py", text + _MEASURE)
    if caller == "command":
        return f"command = ['{python}', '{module}.py', '{{seed}}']"
    return f"run = '{module}:measure'\nisolate = {str(not caller.endswith('shared')).lower()}"
