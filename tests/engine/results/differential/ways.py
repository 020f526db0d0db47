"""Ways in which a cell comes by a number. Each is a module that defines `score()`.

In it, `P` is the path of its subject, `D` that file's folder, and `M` a folder for its own files.
"""

import shutil
import textwrap
from typing import NamedTuple


class Way(NamedTuple):
    subject: str  # a key of `SUBJECTS`, or "variable"
    body: str = ""
    command: tuple[str, ...] = ()  # the experiment's own, in place of a module
    cells: int = 1
    keeps: bool = False  # it reads what an earlier run wrote, so a run may refuse it
    needs: str = ""  # a program

    @property
    def is_possible(self):
        return not self.needs or bool(shutil.which(self.needs))


def _gives(subject, expression, imports="", **more):
    head = f"import {imports}\n" if imports else ""
    return Way(subject, f"{head}def score(): return {expression}", **more)


def _shell(subject, line, **more):
    return _gives(subject, f"says('sh', '-c', f{line!r})", **more)


def _module(subject, body, **more):
    return Way(subject, textwrap.dedent(body), **more)


# What the ways run besides their subjects. No edit changes these.
HELPERS = {
    "tools/echo.py": "import sys\nprint(open(sys.argv[1]).read())",
    "tools/model.py": (
        "import sys\nsys.path.insert(0, 'data/module')\nimport value\nprint(value.S)"
    ),
    "tools/variable.py": "import os\nprint(os.environ['SCORE'])",
    "tools/variable.sh": "echo $SCORE",
    "tools/work.py": "def read(path): return sum(map(float, open(path).read().split()))",
    "tools/settings.py": "import os\nALL = os.environ.copy()",
    "tools/rules.mk": "all: data/text/value.txt\n\t@cat $<",
}

_FILES = {
    "opened": _gives("text", "total(open(P).read())"),
    "at_import": _module(
        "text",
        """
        try: S = read(P)
        except OSError: S = -1
        def score(): return S""",
    ),
    "from_the_root": _gives("text", "read(ROOT / P)"),
    "resolved": _gives("text", "read(pathlib.Path(P).resolve())"),
    "climbed": _gives("text", "read(f'{D}/../text/value.txt')"),
    "for_update": _gives("text", "total(open(P, 'r+').read())"),
    "by_descriptor": _gives(
        "text", "total(os.read(os.open('value.txt', 0, dir_fd=os.open(D, 0)), 99))"
    ),
    "mapped": _gives(
        "text", "total(mmap.mmap(os.open(P, 0), 0, access=mmap.ACCESS_READ)[:])", "mmap"
    ),
    "by_linecache": _gives("text", "total(linecache.getline(P, 1))", "linecache"),
    "entered": _module(
        "text",
        """
        import contextlib
        def score():
            with contextlib.chdir(D): return read('value.txt')""",
    ),
    "in_a_thread": _gives(
        "text",
        "concurrent.futures.ThreadPoolExecutor().submit(read, P).result()",
        "concurrent.futures",
    ),
    "remembered": _module(
        "text", "import functools\nscore = functools.cache(lambda: read(P))", cells=2
    ),
    "outside": _gives("outside", "read(ROOT / P)"),
    "outside_relative": _gives("outside", "read(P)"),
    "gzipped": _gives("gzip", "total(gzip.open(P).read())", "gzip"),
    "zipped": _gives("archive", "float(zipfile.ZipFile(P).read('zipped.py')[4:])", "zipfile"),
    "sqlite": _gives(
        "database",
        "sqlite3.connect(f'file:{P}?mode=ro', uri=True).execute('SELECT x FROM t').fetchone()[0]",
        "sqlite3",
    ),
    "sqlite_attached": _module(
        "database",
        """
        import sqlite3
        def score():
            database = sqlite3.connect('file::memory:', uri=True)
            database.execute(f"ATTACH 'file:{P}?mode=ro' AS kept")
            return database.execute('SELECT x FROM kept.t').fetchone()[0]""",
    ),
}

_ASKING = {
    "exists": _gives("text", "1 + os.path.exists(P) + 2 * os.path.isfile(f'{D}/extra.txt')"),
    "size": _gives("text", "os.path.getsize(P)"),
    "is_a_link": _gives("text", "1 + os.path.islink(P)"),
    "read_and_is_a_link": _gives("text", "read(P) + os.path.islink(P)"),
    "folder_is_a_link": _gives("text", "1 + os.path.islink(D)"),
    "links_name": _gives("text", "len(os.path.basename(os.path.realpath(P)))"),
    "time": _gives("saved", "os.stat(P).st_mtime_ns % 999_983"),
    "time_by_index": _gives("saved", "os.stat(P)[8] % 999_983"),
    "newest": _gives("saved", "read(max(sorted(glob.glob(f'{D}/*')), key=os.path.getmtime))"),
    "newest_entry": _gives(
        "saved", "read(max(os.scandir(D), key=lambda e: (e.stat().st_mtime, e.name)))"
    ),
    "entries_sizes": _gives("text", "sum(entry.stat().st_size for entry in os.scandir(D))"),
    "entries_kinds": _gives("text", "sum(entry.is_file() for entry in os.scandir(D))"),
    "names": _gives("text", "len(''.join(os.listdir(D)))"),
    "globbed": _gives("text", "sum(map(read, glob.glob(f'{D}/*.txt')))"),
    "globbed_folders": _gives("text", "len(''.join(glob.glob('data/te*/value.txt'))) + 1"),
    "globbed_deep": _gives("text", "sum(map(read, pathlib.Path(D).rglob('*.txt')))"),
    "walked": _gives("text", "sum(len(n) for *_, names in os.walk(D) for n in names)"),
}

_CODE = {
    "imported": _module(
        "module",
        """
        sys.path.insert(0, str(ROOT / D))
        try: from value import S
        except ImportError: S = -1
        def score(): return S""",
    ),
    "imported_late": _gives("module", "importlib.import_module('data.module.value').S"),
    "optional": _gives("module", "1 + bool(importlib.util.find_spec('data.module.extra'))"),
    "plugins": _gives(
        "module", "sum(len(found.name) for found in pkgutil.iter_modules([D]))", "pkgutil"
    ),
    "by_spec": _module(
        "module",
        """
        def score():
            spec = importlib.util.spec_from_file_location('loaded', P)
            spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
            return module.S""",
    ),
    "by_runpy": _gives("module", "runpy.run_path(P)['S']", "runpy"),
    "executed": _gives("module", "exec(open(P).read(), names := {}) or names['S']"),
    "source": _gives(
        "module",
        "sum(inspect.getsource(importlib.import_module('data.module.value')).encode())",
        "inspect",
    ),
    "zip_import": _gives("archive", "sys.path.insert(0, P) or importlib.import_module('zipped').S"),
}

_COMPILED = {
    "numpy": _gives("array", "numpy.load(P, mmap_mode='r')[0]", "numpy"),
    "netcdf": _gives("netcdf", "netCDF4.Dataset(P)['x'][...]", "netCDF4"),
    "own_library": _gives("library", "ctypes.CDLL(P).score()", "ctypes", needs="cc"),
    "read_in_c": _gives(
        "text", "ctypes.CDLL(ROOT / 'tools/own.so').first(P.encode())", "ctypes", needs="cc"
    ),
}

_POOL = """
    import multiprocessing
    sys.path.insert(0, str(ROOT / 'tools'))
    import work
    def score():
        with multiprocessing.get_context({!r}).Pool(1) as pool: return pool.apply(work.read, [P])"""
_PROGRAMS = {
    "forked": _module("text", _POOL.format("fork")),
    "spawned": _module("text", _POOL.format("spawn")),
    "child": _gives("text", "says(sys.executable, ROOT / 'tools/echo.py', P)"),
    "childs_import": _gives("module", "says(sys.executable, ROOT / 'tools/model.py')"),
    "isolated_child": _gives("module", "says(sys.executable, '-IS', ROOT / 'tools/model.py')"),
    "bare_child": _gives("text", "says(sys.executable, ROOT / 'tools/echo.py', P, env={})"),
    "cat": _gives("text", "says('cat', 'value.txt', cwd=D)"),
    "cat_outside": _gives("outside", "says('cat', ROOT / P)"),
    "popen": _gives("text", "total(os.popen(f'cat < {P}').read())"),
    "script": _gives("script", "says('sh', P)"),
    "sourced": _shell("script", ". ./{P}"),
    "shells_glob": _shell("text", "cat {D}/*.txt"),
    "shells_test": _shell("text", "echo 1; [ -s {P} ] && echo 2; [ -e {D}/extra.txt ] && echo 4;:"),
    "shells_link_test": _shell("text", "echo 1; [ -L {P} ] && echo 2;:"),
    "shells_link_target": _shell("text", "echo 1; readlink {P} | wc -c"),
    "shells_newest": _shell("saved", "cat {D}/$(ls -t {D} | head -n 1)"),
    "shells_newer": _shell("saved", "[ {P} -nt {D}/other.txt ] && echo 1 || echo 2"),
    "found": _shell("text", "find {D}/ -type f | wc -c"),
    "piped": _shell("gzip", "gzip -dc < {P} | sort"),
    "tarred": _shell("text", "tar -chf - {D} | tar -xOf -"),
    "perl": _gives("text", "says('perl', '-pe1', P)", needs="perl"),
    "make": _gives("text", "says('make', '-sf', ROOT / 'tools/rules.mk')", needs="make"),
    "sqlite_program": _gives(
        "database", "says('sqlite3', '-readonly', P, 'SELECT x FROM t')", needs="sqlite3"
    ),
    "awk_command": Way("text", command=("awk", "{ x += $1 } END { print x }", "{P}")),
    "shell_command": Way("script", command=("sh", "{P}")),
}

_VARIABLES = {
    "variable": _gives("variable", "os.environ['SCORE']"),
    "variable_at_import": _module("variable", "S = os.getenv('SCO' + 'RE', 1)\nscore = lambda: S"),
    "variable_is_set": _gives("variable", "1 + ('score'.upper() in os.environ)"),
    "variable_as_bytes": _gives("variable", "os.environb[b'score'.upper()]"),
    "variable_default": _gives("variable", "os.environ.setdefault('score'.upper(), '1')"),
    "variable_prefix": _gives(
        "variable", "sum(float(v) for k, v in os.environ.items() if k.startswith('SCO'))"
    ),
    "variable_expanded": _gives("variable", "os.path.expandvars('$' + 'score'.upper())"),
    "variables_copied": _module(
        "variable", "from tools.settings import ALL\nscore = lambda: ALL['score'.upper()]"
    ),
    "variable_in_c": _gives(
        "variable", "ctypes.CDLL(ROOT / 'tools/own.so').setting()", "ctypes", needs="cc"
    ),
    "variable_of_a_child": _gives("variable", "says(sys.executable, ROOT / 'tools/variable.py')"),
    "variable_of_a_script": _gives("variable", "says('sh', ROOT / 'tools/variable.sh')"),
    "variable_of_a_command": Way("variable", command=("sh", "tools/variable.sh")),
    "variable_handed_on": _gives(
        "variable", "says('sh', '-c', 'echo $X', env={'X': os.environ['score'.upper()]})"
    ),
}

_OWN_FILES = {
    "staged": _gives("text", "read(shutil.copy(P, own('copy')))", "shutil"),
    "staged_by_link": _module(
        "text",
        """
        def score():
            pathlib.Path(own('link')).unlink(missing_ok=True)
            os.symlink(os.path.abspath(P), own('link'))
            return read(own('link'))""",
    ),
    "staged_by_hard_link": _module(
        "text",
        """
        def score():
            os.link(os.path.realpath(P), own(str(os.getpid())))
            try: return read(own(str(os.getpid())))
            finally: os.unlink(own(str(os.getpid())))""",
    ),
    "staged_elsewhere": _module(
        "text",
        """
        import shutil, tempfile
        def score():
            with tempfile.TemporaryDirectory() as folder:
                return read(shutil.copytree(D, f'{folder}/copy') + '/value.txt')""",
    ),
    "shared_checkpoint": _module(
        "text",
        """
        import time
        def score():
            write(own('best'), read(P) + SEED)
            time.sleep(0.02)
            return read(own('best'))""",
        cells=2,
    ),
    "shells_checkpoint": _shell(
        "text", "(cat {P}; echo {SEED}) > {own('best')}; sleep 0.02; cat {M}/best", cells=2
    ),
    "logged": _gives("text", "print(SEED, file=open(own('log'), 'a')) or read(P)", cells=2),
    "memo": _module(
        "text",
        """
        def score():
            if not os.path.exists(own('memo')): write(own('memo'), read(P))
            return read(own('memo'))""",
        cells=2,
        keeps=True,
    ),
    "memo_of_code": _module(
        "module",
        """
        def score():
            try: return read(own('memo'))
            except OSError:
                write(own('draft'), number := importlib.import_module('data.module.value').S)
                os.replace(own('draft'), own('memo'))
                return number""",
        keeps=True,
    ),
    "memo_of_a_variable": _module(
        "variable",
        """
        def score():
            if not glob.glob(own('*')): write(own('memo'), float(os.environ['SCORE']))
            return read(own('memo'))""",
        keeps=True,
    ),
    "memo_by_time": _module(
        "text",
        """
        def score():
            memo = own('{0.st_size}-{0.st_mtime_ns}'.format(os.stat(P)))
            if not os.path.exists(memo): write(memo, read(P))
            return read(memo)""",
        keeps=True,
    ),
    "memo_by_content": _module(
        "text",
        """
        def score():
            if not os.path.exists(memo := own(str(read(P)))): write(memo, read(P))
            return read(memo)""",
        keeps=True,
    ),
    "memo_in_sqlite": _module(
        "text",
        """
        import contextlib, sqlite3
        def score():
            with contextlib.closing(sqlite3.connect(own('memo.db'))) as memo, memo:
                memo.execute('CREATE TABLE IF NOT EXISTS t (x)')
                if not memo.execute('SELECT x FROM t').fetchall():
                    memo.execute('INSERT INTO t VALUES (?)', [read(P)])
                return memo.execute('SELECT x FROM t').fetchone()[0]""",
        keeps=True,
    ),
    "shells_memo": _shell(
        "text", "[ -f {own('memo')} ] || cp {P} {M}/memo; cat {M}/memo", keeps=True
    ),
}

_ALL = _FILES | _ASKING | _CODE | _COMPILED | _PROGRAMS | _VARIABLES | _OWN_FILES
WAYS = {name: way for name, way in _ALL.items() if way.is_possible}
