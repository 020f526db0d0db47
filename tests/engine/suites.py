"""A project with asv benchmarks, timed by a clock that only its own code moves."""

import json

LIBRARY = """
import os
import random

COST, NOISE = 1.0, 0.001
now = 0.0

def clock():
    return now

def work(seconds=0.005):
    global now
    luck = 1e-9 * (os.getpid() ** 2 % 97)  # since a few equal rounds would decide nothing
    now += seconds * COST * (1 + luck + NOISE * random.Random(round(now, 4)).random())
"""
# One call a turn, so that the real clock has no say in how many there are.
HEADER = "import library\n\ntimer, number = library.clock, 1\n"
WORK = """
def time_work():
    library.work()
"""


def configure(project, /, **settings):
    base = {"version": 1, "project": "toy", "repo": ".", "benchmark_dir": "benchmarks"}
    project.write("asv.conf.json", json.dumps(base | settings))
    project.write("benchmarks/__init__.py", "")


def benchmarks(project, text, module="speed"):
    path = project.write(f"benchmarks/{module}.py", text)
    path.write_text(HEADER + path.read_text())


def gate(project, *arguments):
    return project("bench", "--against", "HEAD", "--json", *arguments)


def by_name(ran):
    return {claim["id"].removeprefix("bench/"): claim for claim in ran.json["claims"]}


def verdicts(ran):
    return {name: claim["verdict"] for name, claim in by_name(ran).items()}
