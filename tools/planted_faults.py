"""Plant faults in a copy of the project, one at a time, and see which guard catches each.

Exits 1 if one gets past `check --strict`, or past `check` although a verdict was overturned.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PYTHON = [sys.executable, "-m"]


class Fault(NamedTuple):
    name: str
    file: str
    right: str
    wrong: str
    claims: str  # checking only these saves time, and can only make `check` look worse
    tests: str  # run first, for the same reason; all the rest follow if these pass


COUNTS = "growth/ngram-* growth/fixed-* growth/growable-*"
FAULTS = [
    Fault(
        "alpha doubled",
        "counts/ngram.py",
        "backoff = alpha, backoff",
        "backoff = 2 * alpha, backoff",
        "growth/ngram-*",
        "count_models",
    ),
    Fault(
        "backoff factor squared",
        "counts/mixing.py",
        "float(backoff) **",
        "float(backoff**2) **",
        "growth/ngram-*",
        "count_models",
    ),
    Fault(
        "split off by one",
        "text.py",
        "scale * 7 // 10",
        "scale * 7 // 10 + 1",
        # On common text this fault trains into the first block, which is an error and no verdict.
        "growth/ngram-curve growth/ngram-keeps-falling growth/ngram-beats-fixed",
        "text",
    ),
    Fault(
        "held-out text in training", "text.py", "Split(text[:cut],", "Split(text,", COUNTS, "text"
    ),
    Fault(
        "growth trigger off",
        "counts/growable.py",
        "return bool(drops) and",
        "return False and",
        COUNTS,
        "count_models",
    ),
    Fault(
        "prune drops the most used",
        "counts/growable.py",
        "least = min(",
        "least = max(",
        COUNTS,
        "count_models",
    ),
    Fault(
        "precision gate ignored",
        "stacks/online.py",
        "(out.gates[row] if apical",
        "(1.0 if apical",
        "apical/gate*",
        "stack",
    ),
    Fault(
        "stack sees the next character",
        "stacks/inputs.py",
        "at - offset - back,",
        "at - offset - back + 1,",
        "apical/gated-* apical/bpc-table",
        "stack",
    ),
    Fault(
        "boosting off",
        "stacks/online.py",
        "max(how.boost * (",
        "max(0.0 * (",
        "twohead/abstract-* twohead/codes-* twohead/keys-*",
        "stack",
    ),
    Fault(
        "bucket ignored",
        "attention/scan.py",
        "bucket = _u64(buckets[t])",
        "bucket = _u64(0)",
        "attention/guided-beats-fixed attention/guided-wins-every-seed",
        "attention_scan",
    ),
    Fault(
        "bucket sees the next character",
        "attention/memory.py",
        "mix[:-1], phase[:-1]",
        "mix[1:], phase[1:]",
        "attention/guided-beats-fixed",
        "attention_memory",
    ),
    Fault(
        "concepts leak a chunk's future",
        "transformer/design.py",
        "+ 1) // CHUNK - 1 -",
        "+ 1) // CHUNK -",
        "concept/cond0-matches-dense",
        "transformer",
    ),
]


def check(copy: Path, fault: Fault, *flags: str) -> tuple[int, list[dict]]:
    command = [*PYTHON, "claimcube", "check", "--json", *flags, *fault.claims.split()]
    done = subprocess.run(command, cwd=copy, stdout=subprocess.PIPE)
    if done.returncode > 1:
        sys.exit(f"with {fault.name}, check could not judge:\n{done.stdout.decode()}")
    return done.returncode, json.loads(done.stdout)["claims"]


def tests_fail(copy: Path, *paths: str) -> bool:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(copy), str(copy / "suite")])}
    environment["PYTHONDONTWRITEBYTECODE"] = "1"  # a fault may keep a file's size and time
    command = [*PYTHON, "pytest", "--exitfirst", "--quiet", *paths]
    code = subprocess.run(command, cwd=copy, env=environment, stdout=subprocess.DEVNULL).returncode
    if code > 1:
        sys.exit(f"pytest could not run {paths}")
    return code == 1


def try_fault(fault: Fault, copy: Path, with_tests: bool) -> tuple[list[bool], int]:
    """Whether check, check --strict and the tests catch it, and how many verdicts it overturns."""
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "results", "__pycache__"))
    likely = f"tests/substrates/test_{fault.tests}.py"
    if check(copy, fault, "--strict")[0]:
        sys.exit(f"check fails before {fault.name} is planted")
    path = copy / "substrates" / fault.file
    right = path.read_text()
    if right.count(fault.right) != 1:
        sys.exit(f"{fault.name}: {fault.file} must hold {fault.right!r} exactly once")
    path.write_text(right.replace(fault.right, fault.wrong))
    code, claims = check(copy, fault)
    overturned = sum(claim["verdict"] != claim["recorded_verdict"] for claim in claims)
    strict = check(copy, fault, "--strict")[0]
    if not with_tests:
        return [bool(code), bool(strict)], overturned
    failing = next((tests for tests in (likely, "tests") if tests_fail(copy, tests)), None)
    path.write_text(right)
    if failing and tests_fail(copy, failing):
        sys.exit(f"{failing} fails without {fault.name} too")
    return [bool(code), bool(strict), bool(failing)], overturned


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the faults with these in their name")
    parser.add_argument("--no-tests", action="store_true", help="try only the gate")
    given, missed = parser.parse_args(), 0
    guards = ["`check`", "`check --strict`", "`make test`"][: 2 if given.no_tests else 3]
    print(f"| Fault | Verdicts overturned | {' | '.join(guards)} |")
    print("|---" * (2 + len(guards)) + "|")
    for fault in FAULTS:
        if all(word in fault.name for word in given.words):
            with tempfile.TemporaryDirectory() as folder:
                caught, overturned = try_fault(fault, Path(folder, "project"), not given.no_tests)
            marks = " | ".join("caught" if guard else "passed" for guard in caught)
            print(f"| {fault.name.capitalize()} | {overturned} | {marks} |", flush=True)
            missed += not caught[1] or bool(overturned and not caught[0])
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
