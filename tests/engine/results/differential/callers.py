"""Ways in which a cell reaches the `score()` of a module that is edited."""

CALLERS_MODULE = """
import importlib, os, signal, subprocess, sys

def direct(name): return importlib.import_module(name).score()

def thread(name):
    import threading
    found, module = [], importlib.import_module(name)
    worker = threading.Thread(target=lambda: found.append(module.score()))
    worker.start(), worker.join()
    return found[0]

def _in_a_fork(name, end):
    module, (ours, theirs) = importlib.import_module(name), os.pipe()
    if not (child := os.fork()):
        try: os.write(theirs, b'%r' % float(module.score())), end()
        finally: os._exit(0)
    os.close(theirs)
    number = float(os.read(ours, 99))
    os.kill(child, signal.SIGKILL), os.waitpid(child, 0)
    return number

def fork(name): return _in_a_fork(name, lambda: None)
def killed_fork(name): return _in_a_fork(name, signal.pause)
def fork_that_executes(name): return _in_a_fork(name, lambda: os.execvp('true', ['true']))

def _in_a_pool(name, method):
    import multiprocessing
    with multiprocessing.get_context(method).Pool(1) as pool: return pool.apply(direct, [name])

def forked_pool(name): return _in_a_pool(name, 'fork')
def spawned_pool(name): return _in_a_pool(name, 'spawn')

def _in_a_child(name, *flags, then=''):
    line = f'import os, {name}; print({name}.score(), flush=True); {then}'
    return float(subprocess.run([sys.executable, *flags, '-c', line], stdout=-1).stdout)

def child(name): return _in_a_child(name)
def killed_child(name): return _in_a_child(name, then='os.kill(os.getpid(), 9)')
def child_without_hooks(name): return _in_a_child(name, '-E')

def measure(caller, name, seed): return {'x': float(globals()[caller](name))}

if __name__ == '__main__':
    print('{"x": %r}' % float(direct(sys.argv[1])))
"""
_IN_THE_MODULE = """direct thread fork killed_fork fork_that_executes forked_pool spawned_pool child
killed_child child_without_hooks""".split()  # noqa: SIM905 (a list would be 12 lines)
# `own` is the experiment's own module, which is loaded before its cells begin.
CALLERS = [*_IN_THE_MODULE, "own", "own_shared", "shared", "command"]
OWN_MEASURE = "def measure(seed): return {'x': float(score())}\n"


def keys_of(caller, module, python):
    """Of an experiment. A claim reads its last seed, so a shared process has run another cell."""
    if caller == "command":
        return f"command = ['{python}', 'callers.py', '{module}', '{{seed}}']"
    if caller.startswith("own"):
        keys = f"run = '{module}:measure'"
    else:
        function = "direct" if caller == "shared" else caller
        keys = f"run = 'callers:measure'\nparams = {{ caller = '{function}', name = '{module}' }}"
    return keys + ("\nisolate = false" if caller.endswith("shared") else "")
