"""A file that changes under a cell never leaves a wrong result in the cache."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from scoring import experiments, on_linux, scores

import claimcube

EDITED_MEANWHILE = """
def score():
    value = float(open("data.txt").read())
    if value == 0.9:
        open("../pause").read()
    return value
"""


@pytest.mark.parametrize("put_back", [False, True])
def test_a_file_that_is_edited_under_a_cell_is_never_stored_wrongly(project, put_back):
    experiments(project, {"e": EDITED_MEANWHILE})
    project.write("data.txt", "0.9")
    os.mkfifo("../pause")
    run = ThreadPoolExecutor().submit(claimcube.check)
    with Path("../pause").open("w"):  # opens once the cell has read the file
        Path("../pause").unlink()
        project.write("../pause", "")
        project.write("data.txt", "0.1")
        if put_back:
            project.write("data.txt", "0.9")
    run.result()
    assert project.check().cells_run == 0
    assert scores() == {"e": 0.9 if put_back else 0.1}
    project.write("data.txt", "0.1" if put_back else "0.9")
    assert scores() == {"e": 0.1 if put_back else 0.9}


@on_linux
def test_a_file_that_another_puts_in_a_cells_own_folder_counts(project):
    body = (
        "score = lambda: os.mkdir('out') or open('../pause').read() or float(open('out/n').read())"
    )
    experiments(project, {"e": body})
    os.mkfifo("../pause")
    run = ThreadPoolExecutor().submit(claimcube.check)
    with Path("../pause").open("w"):
        project.write("out/n", "0.9")
    assert (run.result().exit_code, project.check().cells_run) == (0, 0)
    project.write("out/n", "0.1")
    assert "out/n changed" in project("explain", "t/e").text
