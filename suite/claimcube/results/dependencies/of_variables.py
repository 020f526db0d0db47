"""Dependencies on environment variables. Only a hash of a value is ever stored."""

import functools
import os
import re
from collections.abc import Iterable, Mapping
from typing import ClassVar

from claimcube.files import digest_of
from claimcube.results.dependencies.contract import Dependencies, Dependency, Entry
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.paths import matcher, patterns_of
from claimcube.results.reading import start_of
from claimcube.results.tracing import exemptions

# Libraries and Python itself read these in C, where no hook sees it, so they always count.
READ_NATIVELY = tuple(
    """TZ LANG LANGUAGE LC_* OMP_* KMP_* GOMP_* MKL_* OPENBLAS_* GOTO_* BLIS_* VECLIB_* XLA_* PJRT_*
    TF_* CUDA_* CUBLAS_* CUDNN_* NCCL_* NVIDIA_TF32_OVERRIDE HIP_* ROCR_* PYTORCH_* TORCH_* ATEN_*
    DNNL_* ONEDNN_* NPY_* HDF5_* ARROW_* RAYON_* POLARS_* TOKENIZERS_* GLIBC_TUNABLES LD_PRELOAD
    LD_LIBRARY_PATH POSIXLY_CORRECT R_* JULIA_* NODE_OPTIONS JAVA_TOOL_OPTIONS PERL5OPT RUBYOPT
    PYTHONHASHSEED PYTHONOPTIMIZE PYTHONUTF8 PYTHONIOENCODING PYTHONWARNINGS PYTHONINTMAXSTRDIGITS
    PYTHONSAFEPATH PYTHON_CPU_COUNT PYTHON_GIL""".split()  # noqa: SIM905 (a list would be 45 lines)
)
# They count here, but another machine has its own, so records and clusters leave them out.
OF_THE_MACHINE = matcher(
    tuple(
        """LANG LANGUAGE LC_CTYPE LD_* PYTHONPATH OPENBLAS_CORETYPE OPENBLAS_L2_SIZE CUDA_HOME
        CUDA_PATH CUDA_VERSION *_VISIBLE_DEVICES CONDA_* PYENV_*""".split()  # noqa: SIM905
    )
)
_ROWS = exemptions.rows(exemptions.Variables)
PLACES = matcher(patterns_of(exemptions.rows(exemptions.Places)))
_NEVER = matcher(patterns_of(row for row in _ROWS if not row.unless_named))
_UNLESS_NAMED = matcher(patterns_of(row for row in _ROWS if row.unless_named))
_LONGEST_SCRIPT = 16 << 20


@functools.cache
def is_exempt(name: str, ignore: tuple[str, ...] = (), is_named: bool = False) -> bool:
    """`is_named` says that a file of the project spells the name."""
    ignored = matcher(tuple(given[1:] for given in ignore if given.startswith("$")))
    if _NEVER.match(name) or PLACES.match(name) or ignored.match(name):
        return True
    return not is_named and bool(_UNLESS_NAMED.match(name))


def _spelled(digests: Mapping[str, str]) -> str:
    return "\0".join(f"{name}={digest}" for name, digest in sorted(digests.items()))


def _parsed(value: str) -> dict[str, str]:
    return dict(entry.rsplit("=", 1) for entry in value.split("\0") if entry)


class OfVariables(Dependency, frozen=True):
    """Its value lists those of some variables that are set."""

    def names(self, machine: Machine) -> Iterable[str]:
        raise NotImplementedError

    def value(self, machine: Machine) -> str:
        environment = machine.places.environment
        names = (name for name in self.names(machine) if name in environment)
        return _spelled({name: digest_of((name, environment[name])) for name in names})

    def change(self, then: str, now: str) -> str:
        old, new = _parsed(then), _parsed(now)
        names = [name for name in sorted(old | new) if old.get(name) != new.get(name)]
        if len(names) == 1:
            return f"the variable {names[0]} changed"
        others = f" and {len(names) - 5} more" if len(names) > 5 else ""
        return f"the variables {' '.join(names[:5])}{others} changed"

    def ported(self, then: str, machine: Machine) -> Dependencies:
        theirs = {n: digest for n, digest in _parsed(then).items() if not OF_THE_MACHINE.match(n)}
        ours = {n: d for n, d in _parsed(self.value(machine)).items() if OF_THE_MACHINE.match(n)}
        return {self: _spelled(theirs | ours)} if self.is_portable else {}

    def recorded(self, then: str, machine: Machine) -> list[Entry]:
        """One that names a place counts by what is read there."""
        entries = []
        for name, digest in _parsed(then).items():
            text = machine.places.environment.get(name, "")
            is_default = (name, text) == ("PYTHONHASHSEED", "0")
            if not (is_default or text.startswith("/") or OF_THE_MACHINE.match(name)):
                entries.append((f"variable {name}", digest))
        return entries


class Variable(OfVariables, frozen=True):
    name: str

    def names(self, machine: Machine) -> Iterable[str]:
        return [self.name]


class Place(Variable, frozen=True):
    """It names a folder, such as the user's home, in which the work read a file."""

    is_portable: ClassVar[bool] = False
    is_inherited: ClassVar[bool] = False


class Variables(OfVariables, frozen=True):
    """All that match, so also one that is set later."""

    patterns: tuple[str, ...]
    ignore: tuple[str, ...]

    def names(self, machine: Machine) -> Iterable[str]:
        found = filter(matcher(self.patterns).match, machine.places.environment)
        return [name for name in found if not is_exempt(name, self.ignore)]


class VariablesNamedIn(OfVariables, frozen=True):
    """All whose names are words in a file that a program without our hooks read or ran."""

    file: str
    ignore: tuple[str, ...]

    def names(self, machine: Machine) -> Iterable[str]:
        text = start_of(machine.names.path(self.file), _LONGEST_SCRIPT)
        environment = machine.places.environment
        candidates = (n for n in environment if not is_exempt(n, self.ignore, is_named=True))
        return [name for name in candidates if is_a_word_in(name, text)]


def is_a_word_in(name: str, text: bytes) -> bool:
    word = os.fsencode(name)
    return word in text and bool(re.search(rb"\b%b\b" % re.escape(word), text))
