"""Edits to code. Each is a module whose `score()` gives another number afterwards.

`<before|after>` marks what is edited. Each has its own module, since what makes one file count
whole would hide a stale result in another. A line `--- B` begins a second module, named `B`.
"""

import re
import sys
import textwrap

_MARK = re.compile(r"<([^<>|]*)\|([^<>|]*)>")


def modules_of(edit, is_made):
    """Their texts by their names, before the edit or after it."""
    text = textwrap.dedent(CODE_EDITS[edit]).lstrip("\n") + "\n"
    text = _MARK.sub(r"\2" if is_made else r"\1", text)
    for letter in re.findall(r"^--- (\w)$", text, re.MULTILINE):
        text = re.sub(rf"\b{letter}\b", f"m_{edit}_{letter}", text)
    first, *others = re.split(r"^--- (\w+)\n", text, flags=re.MULTILINE)
    return {f"m_{edit}": first, **dict(zip(others[::2], others[1::2], strict=True))}


_HELPER = "def helper(): return <1|2>\n"
_BODIES = {
    "own_body": "def score(): return <1|2>",
    "helpers_body": _HELPER + "def score(): return helper()",
    "equal_constants": "def helper(): return <1|1.0>\ndef score(): return len(repr(helper()))",
    "nested": """
        def score():
            def inner(): return <1|2>
            return inner()""",
    "lambda_in_a_table": "TABLE = {'a': lambda: <1|2>}\ndef score(): return TABLE['a']()",
    "ran_at_import": _HELPER + "S = helper()\ndef score(): return S",
    "ran_for_a_default": _HELPER + "def score(x=helper()): return x",
    "closure": """
        def make():
            def inner(): return <1|2>
            return inner
        score = make()""",
    "deleted_after_use": _HELPER + "S = helper()\ndel helper\ndef score(): return S",
    "redefined": _HELPER
    + "old = helper\ndef helper(): return 10\nscore = lambda: old() + helper()",
    "defined_in_a_branch": """
        if __name__:
            def helper(): return <1|2>
        else:
            def helper(): return 5
        def score(): return helper()""",
    "bodies_swapped": """
        def a(): return <1|2>
        def b(): return <2|1>
        def score(): return a()""",
    "definitions_swapped": """
        def helper(): return <1|2>
        def helper(): return <2|1>
        def score(): return helper()""",
    "method": "class A:\n def f(self): return <1|2>\ndef score(): return A().f()",
    "private_method": """
        class A:
            class B:
                def __f(self): return <1|2>
                def g(self): return self.__f()
        def score(): return A.B().g()""",
    "property_and_setter": """
        class A:
            @property
            def x(self): return <1|2>
            @x.setter
            def x(self, value): pass
        def score(): return A().x""",
    "special_method": "class A:\n def __len__(self): return <1|2>\ndef score(): return len(A())",
    "subclass_hook": """
        class A:
            def __init_subclass__(kind): kind.x = <1|2>
        class B(A): pass
        def score(): return B.x""",
    "finaliser": """
        seen = []
        class A:
            def __del__(self): seen.append(<1|2>)
        def score(): return A() and None or seen[0]""",
    "module_getattr": """
        import sys
        def __getattr__(name):
            if name != 'x': raise AttributeError(name)
            return <1|2>
        def score(): return sys.modules[__name__].x""",
    "single_dispatch": """
        import functools
        @functools.singledispatch
        def f(x): return 0
        @f.register
        def _(x: int): return <1|2>
        @f.register
        def _(x: str): return 5
        def score(): return f(0)""",
    "dispatch_by_name": _HELPER + "def score(): return globals()['hel' + 'per']()",
    "raises": """
        def helper(): raise ValueError(<1|2>)
        def score():
            try: helper()
            except ValueError as error: return error.args[0]""",
    "hot": _HELPER + "def score(): return sum(helper() for _ in range(5000))",
    "called_from_c": "def key(x): return <x|-x>\ndef score(): return max([1, 2], key=key)",
    "generator": "def items(): yield <1|2>\ndef score(): return next(items())",
    "generator_never_started": """
        def items(): <yield|return> 1
        def score(): return 1 + isinstance(items(), int)""",
    "generator_thrown_into": """
        def items():
            try: yield
            except KeyError: yield <1|2>
        next(STARTED := items())
        def score(): return STARTED.throw(KeyError)""",
    "generator_asked_about": """
        import inspect
        def items(): <yield|return> 1
        def score(): return 1 + inspect.isgeneratorfunction(items)""",
    "coroutine": """
        async def helper(): return <1|2>
        def score():
            try: helper().send(None)
            except StopIteration as stop: return stop.value""",
    "context_manager": """
        import contextlib
        @contextlib.contextmanager
        def given(): yield <1|2>
        def score():
            with given() as x: return x""",
    "memoised": "import functools\n@functools.cache\n" + _HELPER + "def score(): return helper()",
    "memoised_by_hand": _HELPER
    + "memo = {}\ndef score(): return memo.get(0) or memo.setdefault(0, helper())",
    "under_a_tracer": """
        import sys
        def helper(): return <1|2>
        def score():
            sys.settrace(lambda *_: None)
            try: return helper()
            finally: sys.settrace(None)""",
    "as_a_tracer": """
        import sys
        seen = []
        def profile(*_): seen.append(<1|2>)
        def score():
            sys.setprofile(profile)
            len('')
            sys.setprofile(None)
            return seen[0]""",
    "under_a_profiler": "import cProfile\n"
    + _HELPER
    + "def score(): return cProfile.Profile().runcall(helper)",
    "reloaded": "import importlib, sys\n"
    + _HELPER
    + "def score(): return helper() + 0 * id(importlib.reload(sys.modules[__name__]))",
    "run_again_by_path": "import runpy\n"
    + _HELPER
    + "def score(): return runpy.run_path(__file__)['helper']()",
    "executed_again": _HELPER
    + "def score(): return exec(open(__file__).read(), d := {}) or d['helper']()",
}

_TAKEN = {
    "code_copied": "import types\n"
    + _HELPER
    + "def score(): return types.FunctionType(helper.__code__.replace(), {})()",
    "code_marshalled": "import marshal\n"
    + _HELPER
    + "def score(): return eval(marshal.loads(marshal.dumps(helper.__code__)))",
    "code_read": "def helper(): return <1000|2000>\nscore = lambda: helper.__code__.co_consts[-1]",
    "code_of_a_generator": """
        def items(): yield <1000|2000>
        def score(): return max(filter(None, items().gi_code.co_consts))""",
    "source_read": "import inspect\n"
    + _HELPER
    + "def score(): return sum(inspect.getsource(helper).encode())",
    "source_of_a_class": """
        import inspect
        class A:
            def f(self): return <1|2>
        def score(): return sum(inspect.getsource(A).encode())""",
    "source_by_linecache": _HELPER
    + "import linecache\ndef score(): return sum(linecache.getline(__file__, 1).encode())",
    "source_through_the_loader": _HELPER
    + "def score(): return sum(__loader__.get_source(__name__).encode())",
    "docstring": "def helper(): '<1|2>'\ndef score(): return int(helper.__doc__)",
    "new_docstring": "def helper():\n <pass|'doc'>\ndef score(): return 1 + bool(helper.__doc__)",
    "closure_captures": """
        def make(x):
            def inner(): return <1|x>
            return inner
        def score(): return 1 + bool(make(1).__closure__)""",
    "method_captures_its_class": """
        class A:
            def f(self): return <1|super()>
        def score(): return 1 + bool(A.f.__closure__)""",
    "pickled_by_value": """
        import cloudpickle, pickle, sys
        def helper(): return <1|2>
        def score():
            cloudpickle.register_pickle_by_value(sys.modules[__name__])
            return pickle.loads(cloudpickle.dumps(helper))()""",
}

_OUTSIDE_BODIES = {
    "constant": "S = <1|2>\ndef score(): return S",
    "default": "def helper(x=<1|2>): return x\ndef score(): return helper()",
    "default_never_entered": "def f(*, x=<1|2>): pass\ndef score(): return f.__kwdefaults__['x']",
    "signature": """
        def helper(<x|>): return 1
        def score():
            try: return helper(0)
            except TypeError: return 2""",
    "annotation": "def f(x: <1|2>): pass\ndef score(): return f.__annotations__['x']",
    "new_decorator": """
        def doubled(f): return lambda: 2 * f()
        <|@doubled>
        def helper(): return 1
        def score(): return helper()""",
    "decorators_body": """
        def scaled(f):
            def wrapper(): return <1|2> * f()
            return wrapper
        @scaled
        def score(): return 1""",
    "import": "from math import <floor|ceil> as rounded\ndef score(): return rounded(1.5)",
    "class_attribute": "class A: x = <1|2>\ndef score(): return A.x",
    "base_class": "class A: x = 1\nclass B: x = 2\nclass C(<A|B>): pass\ndef score(): return C.x",
    "new_override": """
        class A:
            def f(self): return 1
        class B(A):
            <pass|def f(self): return 2>
        def score(): return B().f()""",
    "new_special_method": """
        class A:
            <pass|def __bool__(self): return False>
        def score(): return 1 + bool(A())""",
    "new_visitor_method": """
        class A:
            <pass|def visit_x(self): return 2>
        def score(): return getattr(A(), 'visit_' + 'x', lambda: 1)()""",
}

_NEW = "<|def hook(): return 2>\n"
_ITSELF = "import sys\nME = sys.modules[__name__]\n"
_NEW_FUNCTIONS = {
    "shadows_a_builtin": "<|def abs(x): return 2>\ndef score(): return abs(1)",
    "stops_shadowing": "<def abs(x): return 2|>\ndef score(): return abs(1)",
    "shadows_an_import": "from math import ceil\n<|def ceil(x): return 2>\nscore = lambda: ceil(1)",
    "shadows_a_star": "from math import *\n<|def floor(x): return 2>\nscore = lambda: floor(1)",
    "shadows_a_function": "def hook(): return 1\n" + _NEW + "def score(): return hook()",
    "shadows_in_eval": "<|def abs(x): return 2>\ndef score(): return eval('a' + 'bs(1)')",
    "was_a_name_error": _NEW + "def score():\n try: return hook()\n except NameError: return 1",
    "was_a_name_error_in_eval": _NEW
    + "def score():\n try: return eval('ho' + 'ok()')\n except NameError: return 1",
    "renamed": "def <hook|other>(): pass\n" + _ITSELF + "score = lambda: 1 + hasattr(ME, 'hook')",
    "sought_by_getattr": _NEW + _ITSELF + "score = lambda: getattr(ME, 'kooh'[::-1], lambda: 1)()",
    "removed_and_sought": "<def hook(): pass|>\n"
    + _ITSELF
    + "score = lambda: 1 + hasattr(ME, 'kooh'[::-1])",
    "sought_in_globals": _NEW + "def score(): return 1 + ('kooh'[::-1] in globals())",
    "sought_in_locals": _NEW + "S = 1 + ('kooh'[::-1] in locals())\ndef score(): return S",
    "sought_in_vars": _NEW + _ITSELF + "def score(): return 1 + ('kooh'[::-1] in vars(ME))",
    "sought_in_a_frame": _NEW
    + "import sys\ndef score(): return 1 + ('kooh'[::-1] in sys._getframe().f_globals)",
    "sought_through_a_function": _NEW
    + "def score(): return 1 + ('kooh'[::-1] in score.__globals__)",
    "sought_by_attrgetter": _NEW
    + _ITSELF
    + "import operator\ndef score():\n try: return operator.attrgetter('kooh'[::-1])(ME)()\n"
    + " except AttributeError: return 1",
    "sought_by_pickle": _NEW
    + "import pickle\ndef score():\n"
    + " try: return pickle.loads(f'c{__name__}\\n{\"kooh\"[::-1]}\\n.'.encode())()\n"
    + " except AttributeError: return 1",
    "listed_by_dir": _NEW + _ITSELF + "score = lambda: sum(n[0] == 'h' for n in dir(ME)) + 1",
    "listed_by_inspect": _NEW
    + _ITSELF
    + "import inspect\ndef score(): return len(inspect.getmembers(ME, inspect.isfunction))",
    "imported_by_a_star": "<|def abs(x): return 2>\n"
    + "def score(): return exec(f'from {__name__} import *\\nx = a' + 'bs(1)', d := {}) or d['x']",
    "registered": """
        ALL = [0]
        <|@ALL.append>
        <|def hook(): pass>
        def score(): return len(ALL)""",
    "has_a_default_that_acts": """
        ALL = [0]
        <|def hook(x=ALL.append(1)): pass>
        def score(): return len(ALL)""",
    "new_module_getattr": _ITSELF
    + "<|def __getattr__(name): return 2 if name == 'x' else object.__getattribute__(ME, name)>\n"
    + "def score():\n try: return ME.x\n except AttributeError: return 1",
    "new_subclass": "class A: pass\n<|class B(A): pass>\nscore = lambda: len(A.__subclasses__())",
}

_IN_B = "\n--- B\n" + _NEW
_HAS_IT = "def score(): return 1 + hasattr({}, 'kooh'[::-1])"
_IMPORTS_B = "def score():\n try: import B\n except Exception: return 2\n return 1\n--- B\n"
_ELSEWHERE = {
    "sought_in_another": "import B\n" + _HAS_IT.format("B") + _IN_B,
    "sought_under_an_alias": "import B as models\n" + _HAS_IT.format("models") + _IN_B,
    "sought_through_a_third": "import C\n" + _HAS_IT.format("C.m") + _IN_B + "--- C\nimport B as m",
    "sought_after_a_star": "from C import *\n" + _HAS_IT.format("B") + _IN_B + "--- C\nimport B",
    "sought_by_a_library": "import pydoc\nscore = lambda: 1 + bool(pydoc.locate('B.hook'))" + _IN_B,
    "sought_by_logging": """
        import logging.config
        def score():
            try: return logging.config.BaseConfigurator({}).resolve('B.hook')()
            except ValueError: return 1
        --- B
        <|def hook(): return 2>""",
    "sought_by_a_renamed_import": "from importlib import import_module as load\n"
    + _HAS_IT.format("load('B')")
    + _IN_B,
    "sought_under_a_reused_alias": "import B as m\ndef unused(): import math as m\n"
    + _HAS_IT.format("m")
    + _IN_B,
    "sought_in_a_formula": """
        import pandas
        <|def hook(): return 2>
        def score():
            try: return pandas.DataFrame({'x': [1]}).eval('x * @hook()')[0]
            except (NameError, ValueError): return 1""",
    "shadows_through_a_star": "from math import ceil\nfrom B import *\nscore = lambda: ceil(1)\n"
    + "--- B\n<|def ceil(x): return 2>",
    "listed_in_all": _IMPORTS_B + "from C import *\n--- C\n__all__ = ['f']\n<def f(): pass|>",
    "misspelt_annotation": _IMPORTS_B + "import os\n<|def plot(x: os.Pathlike): pass>",
    "annotation_that_fails": _IMPORTS_B + "<|def plot(x: int['size']): pass>",
    "default_that_fails": _IMPORTS_B + "SIZES = {}\n<|def plot(x=SIZES['small']): pass>",
    "default_that_was_deleted": _IMPORTS_B + "x = 1\ndel x\n<|def plot(x=x): pass>",
    "default_that_takes_from_an_iterator": """
        ITEMS = iter([1, 2])
        <|def plot(x=[*ITEMS]): pass>
        def score(): return next(ITEMS, 3)""",
    "syntax_error_in_a_body": _IMPORTS_B + "def unused(): <pass|break>",
    "patched": """
        import B
        def patch(): return <1|2>
        B.f = patch
        def score(): return B.g()
        --- B
        def g(): return f()""",
    "at_exit_of_a_child": """
        import subprocess, sys
        def score(): return int(subprocess.check_output([sys.executable, '-m', 'B']))
        --- B
        import atexit
        def report(): print(<1|2>)
        atexit.register(report)""",
    "in_a_late_thread_of_a_child": """
        import subprocess, sys
        def score(): return int(subprocess.check_output([sys.executable, 'B.py']))
        --- B
        import threading
        def report(): print(<1|2>)
        threading.Timer(0.05, report).start()""",
}

_COMPILED = {
    "compiled": "import numba\n@numba.njit\n" + _HELPER + "def score(): return helper()",
    "compiled_callee": """
        import numba
        @numba.njit(cache=True)
        def inner(): return <1|2>
        @numba.njit(cache=True)
        def outer(): return inner()
        def score(): return outer()""",
    "compiled_inline": """
        import numba
        @numba.extending.register_jitable(inline='always')
        def inner(): return <1|2>
        @numba.njit(cache=True)
        def outer(): return inner()
        def score(): return outer()""",
    "compiled_overload": """
        import numba
        def stub(): pass
        @numba.extending.overload(stub)
        def chosen():
            x = <1|2>
            return lambda: x
        @numba.njit(cache=True)
        def outer(): return stub()
        def score(): return outer()""",
}

CODE_EDITS = _BODIES | _TAKEN | _OUTSIDE_BODIES | _NEW_FUNCTIONS | _ELSEWHERE | _COMPILED
if sys.version_info >= (3, 14):  # which computes an annotation only when it is asked for
    del CODE_EDITS["misspelt_annotation"], CODE_EDITS["annotation_that_fails"]
SLOW = {*_COMPILED, "sought_in_a_formula"}
