"""The one table of what is touched and does not count, or counts for less.

Nothing else decides by a program's name, its flags or a caller's frame. A row needs a reason why no
result can depend on what it leaves out, and a test on the real library or program.
"""

from __future__ import annotations

import os
import sys
from typing import NamedTuple

from .origins import STANDARD, is_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Variables(NamedTuple):
    """They do not count. With `unless_named`, they do if the project's own files name them."""

    patterns: str
    reason: str
    unless_named: bool = False


class Places(NamedTuple):
    """These variables count only if the cell read a file that was already in the place."""

    patterns: str
    reason: str


class Scan(NamedTuple):
    """These modules go through the whole environment, and keep only the variables that match."""

    modules: str
    patterns: str
    reason: str


class Search(NamedTuple):
    """These modules list folders and read their times, and want only the names that match."""

    modules: str
    patterns: str
    reason: str


class Quoting(NamedTuple):
    """These modules open source files, and that alone does not make the comments count."""

    modules: str
    reason: str


class Messages(NamedTuple):
    """The lines of source that these modules get do not count."""

    modules: str
    reason: str


class Locating(NamedTuple):
    """These modules ask for the working folder, and find no file by it."""

    modules: str
    reason: str


class Files(NamedTuple):
    """Files and listings that do not count: always, or in a cell that loaded the `library`.

    With `if_written`, only in a cell that itself wrote one of them.
    """

    patterns: str
    reason: str
    library: str = ""
    if_written: bool = False


class Caches(NamedTuple):
    """Outside the project, a cell may read what another left here, whatever code that one ran."""

    patterns: str
    reason: str


class Command(NamedTuple):
    """Nothing that it touches counts, if the first word after its options is one of `verbs`."""

    program: str
    verbs: str
    reason: str
    library: str = ""


class Probe(NamedTuple):
    """Opens with these flags, just before a file is replaced, read nothing of it."""

    flags: tuple[int, ...]
    reason: str
    unless_library: str = ""


class Service(NamedTuple):
    """A connection to one of these sockets, or ports of another machine, hands over no work."""

    addresses: str
    reason: str


TABLE = (
    Variables(
        "TERM TERM_PROGRAM* TERM_SESSION_ID TERMINFO* TERMCAP COLORTERM COLORFGBG COLUMNS LINES "
        "NO_COLOR FORCE_COLOR CLICOLOR* TTY_* LS_COLORS LSCOLORS LESS LESSOPEN LESSCLOSE PAGER "
        "EDITOR PS1 PS2 PROMPT_COMMAND HISTFILE HISTSIZE HISTCONTROL _ OLDPWD SHLVL SHELL "
        "SHELL_SESSION_* TMUX* STY WINDOWID SSH_* GPG_* DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_* "
        "XDG_SESSION_* XDG_CURRENT_* XDG_SEAT XDG_VTNR DESKTOP_SESSION SESSION_MANAGER GNOME_* "
        "KDE_SESSION_* KONSOLE_* VTE_VERSION ITERM_* KITTY_* WT_SESSION WT_PROFILE_ID WSL_* WSLENV "
        "VSCODE_* JPY_* LC_TERMINAL* __CF* XPC_* MOTD_SHOWN PYTHONUNBUFFERED "
        "PYTHONDONTWRITEBYTECODE VIRTUAL_ENV_PROMPT CONDA_PROMPT_MODIFIER CONDA_SHLVL",
        "They describe the terminal.",
    ),
    Variables(
        "SLURM_JOB_ID SLURM_JOBID SLURM_JOB_NAME SLURM_*NODELIST SLURMD_NODENAME PBS_JOBID "
        "LSB_JOBID GITHUB_RUN_* GITHUB_SHA CI_JOB_ID CI_COMMIT_SHA MAKEFLAGS MAKELEVEL "
        "MFLAGS MAKE_TERM* PYTEST_* INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID "
        "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_PREFIX GIT_EXEC_PATH GIT_AUTHOR_* GIT_EDITOR",
        "They name the job.",
    ),
    Variables(
        "CI CI_* GITHUB_* GITLAB_* RUNNER_* ACTIONS_* SLURM_* SLURMD_* SRUN_* PBS_* LSB_* SGE_*",
        "They describe the job, but a project may take a seed or a size from one.",
        unless_named=True,
    ),
    Variables("USER USERNAME LOGNAME LNAME MAIL HOSTNAME", "They name the user."),
    Variables(
        "*_API_KEY *_API_TOKEN *_ACCESS_KEY *_ACCESS_KEY_ID *_ACCESS_TOKEN *_AUTH_TOKEN "
        "*_SESSION_TOKEN *_SECRET *_SECRET_KEY *_PASSWORD HF_TOKEN HUGGING_FACE_HUB_TOKEN "
        "GH_TOKEN GITHUB_TOKEN MLFLOW_TRACKING_TOKEN HTTP*_PROXY NO_PROXY ALL_PROXY "
        "http*_proxy no_proxy all_proxy *_CA_BUNDLE SSL_CERT_*",
        "They are credentials, or the way to the network.",
    ),
    Variables("PATH PWD", "The program that is found counts, and so does the working folder."),
    Variables(
        "HDF5_PLUGIN_PATH KMP_DUPLICATE_LIB_OK KMP_INIT_AT_FORK TF_CPP_MIN_LOG_LEVEL TPU_ML_*",
        "netCDF4, scikit-learn and JAX set them on import, so a notebook's would differ.",
    ),
    Variables("CLAIMCUBE_* NUMBA_CACHE_DIR", "They are ours."),
    Places(
        "HOME TMPDIR XDG_*_HOME XDG_*_DIR XDG_*_DIRS HF_HOME HF_*_CACHE TORCH_HOME "
        "TORCHINDUCTOR_CACHE_DIR TRITON_CACHE_DIR CUDA_CACHE_PATH KERAS_HOME MPLCONFIGDIR "
        "WANDB_*DIR VIRTUAL_ENV CONDA_PREFIX",
        "They say where the user's home, a cache or an environment is.",
    ),
    Scan("numba.core.config", "NUMBA_*", "It reads its own settings."),
    Scan("dask.config", "DASK_*", "It reads its own settings."),
    Scan("fsspec.config", "FSSPEC_*", "It reads its own settings."),
    Scan("tqdm.utils", "TQDM_*", "It reads its own settings."),
    Scan(
        "lightning.fabric.plugins.environments lightning_fabric.plugins.environments",
        "LSB_* JSM_*",
        "It asks whether this is a cluster's job.",
    ),
    Scan(
        "accelerate.utils.environment datasets.download.download_manager",
        "ACCELERATE_*",
        "They save the environment in order to put it back.",
    ),
    Scan("wandb", "WANDB_*", "It reads its own settings, and passes the rest to its service."),
    Scan(
        "subprocess multiprocessing ctypes.util platform uuid git.cmd joblib.externals.loky",
        "",
        "They hand the environment to another process, which is traced in its turn.",
    ),
    Search(
        "importlib.metadata importlib_metadata pkg_resources",
        "*-info *.egg *.egg-link",
        "They look for installed libraries in every folder on the path.",
    ),
    Quoting("linecache", "It only keeps the lines, and they count for whoever asks for them."),
    Messages("warnings _py_warnings traceback", "They quote a line in a message."),
    Quoting("numba.core.caching", "It hashes a kernel's file, to see if it must compile again."),
    Locating(
        "numba multiprocessing.process",
        "They shorten paths for messages, or note where the process began.",
    ),
    Files("*-shm", "SQLite's readers write to this index of its log."),
    Files("*/.aws/* */.ssh/* */.gnupg/* */.netrc", "They hold keys, which we must not read."),
    Files("*/lightning_logs", "Its list gives the next version's number.", "lightning", True),
    Files(
        "*/lightning_logs", "Its list gives the next version's number.", "pytorch-lightning", True
    ),
    Files(
        "*/mlflow.db* */mlruns */mlruns/[!/]* */mlruns/*/meta.yaml",
        "MLflow reads its store in order to add a run to it.",
        "mlflow-skinny",
        True,
    ),
    Files("*/.git */.git/*", "MLflow tags a run with its commit.", "mlflow-skinny"),
    Files("*/.git */.git/*", "W&B tags a run with its commit.", "wandb"),
    Files(
        "*/wandb */wandb/latest-run */wandb/debug*.log",
        "W&B points these at its newest run.",
        "wandb",
        True,
    ),
    Caches("*/.* */torchinductor_*", "A library keys its own cache on what it is made from."),
    Command(
        "git",
        "describe rev-parse status branch remote symbolic-ref version",
        "It says which commit this is, for a log.",
    ),
    Command("git", "cat-file merge-base config diff", "W&B describes the commit.", "wandb"),
    Command("git", "cat-file check-ignore", "MLflow describes the commit.", "mlflow-skinny"),
    Probe((os.O_RDWR,), "HDF5 tests whether the file is open. Python's own opens have more flags."),
    Probe((os.O_RDONLY, os.O_RDWR), "netCDF does, and so does h5py when it reads.", "h5py"),
    Service(
        "*/nscd/* */run/systemd/* /dev/log */.X11-unix/* */run/nvidia-* */nvidia-mps/* "
        "*/sss/pipes/* */run/dbus/* */run/user/*/bus",
        "They are the system's own.",
    ),
    Service("53 80 443", "Names and the web are the network, which no cache can follow."),
)


def rows(kind: Any) -> list[Any]:
    return [row for row in TABLE if type(row) is kind]


def _module_of(frame: Any) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_in(module: str, packages: str) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages.split())


def _callers() -> list[Any]:
    """The frames below the hooks, as far as the first that is not the standard library's."""
    frame: Any = sys._getframe()
    frames = []
    while frame:
        if frame.f_globals.get("__package__") != __package__:
            frames.append(frame)
            file = frame.f_code.co_filename
            if not file.startswith((STANDARD, "<frozen")) or "-packages/" in file:
                break
        frame = frame.f_back
    return frames


def for_caller(kind: Any) -> Any:
    """The row of this kind that covers the call which a hook is handling, if one does."""
    candidates = rows(kind)
    for frame in _callers():
        for row in candidates:
            if _is_in(_module_of(frame), row.modules):
                return row
        if frame.f_code.co_name == "<module>":  # what imported it did not make the call
            break
    return None


def is_for_a_library() -> bool:
    """Whether a library made the call. What the project's own code reads is text to it."""
    frames = _callers()
    return bool(frames) and is_library(frames[-1].f_code.co_filename)


def importer() -> str:
    """The file that calls an import hook. A record leaves out what only libraries import."""
    caller = sys._getframe(1).f_back
    return caller.f_code.co_filename if caller else "<native>"


def for_command(words: tuple[str, ...]) -> list[Command]:
    """The rows that cover a command line, each of which may need its library."""
    found = [row for row in rows(Command) if words and os.path.basename(words[0]) == row.program]
    rest = list(words[1:])
    while found and len(rest) > 1 and rest[0].startswith("-"):
        del rest[: 2 if rest[0] in ("-C", "-c") else 1]
    return [row for row in found if rest and rest[0].lstrip("-") in row.verbs.split()]
