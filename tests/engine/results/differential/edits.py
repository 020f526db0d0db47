"""Kinds of edit. Each can follow any other, and brings a number that has not been seen before."""

import mmap
import os
import shutil
from pathlib import Path

EDITS = {}


def _edit(function):
    EDITS[function.__name__] = function
    return function


def _of_each_subject(function):
    """The function is given a subject's file, and the content that has the new number."""

    def edit(study):
        for subject in study.subjects:
            function(study.root / subject.path, subject.content(study.number))

    EDITS[function.__name__] = edit
    return function


def _sibling(path, stem):
    return path.with_stem(stem)


def _clear(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def _store(folder):
    """A new place for what a link leads to, beside the subjects' folders."""
    stores = folder.parent / "versions"
    stores.mkdir(exist_ok=True)
    count = len(list(stores.iterdir()))
    return stores / f"{'v' * (count % 7)}{count}"  # a name of another length than the last


@_of_each_subject
def rewrite(path, content):
    if not path.is_file():
        _clear(path)
    path.write_bytes(content)


@_of_each_subject
def rewrite_with_the_same_size_and_time(path, content):
    before = path.stat() if path.is_file() else None
    rewrite(path, content)
    if before:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@_of_each_subject
def write_through_a_mapping(path, content):
    if not path.is_file() or not content or path.stat().st_size != len(content):
        rewrite(path, content)
        return
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[:] = content


@_of_each_subject
def write_through_another_name(path, content):
    if not path.is_file():
        rewrite(path, b"")
    os.link(path.resolve(), other := _store(path.parent))
    other.write_bytes(content)


@_of_each_subject
def replace_with_an_older_file(path, content):
    (draft := _sibling(path, "draft")).write_bytes(content)
    os.utime(draft, (1e9, 1e9))
    _clear(path)
    draft.replace(path)


@_of_each_subject
def empty(path, _):
    rewrite(path, b"")


@_of_each_subject
def delete(path, _):
    _clear(path)


@_of_each_subject
def replace_with_a_folder(path, _):
    _clear(path)
    path.mkdir()


@_of_each_subject
def create_or_delete_a_neighbour(path, content):
    if (extra := _sibling(path, "extra")).exists():
        extra.unlink()
    else:
        extra.write_bytes(content)


@_of_each_subject
def create_in_a_subfolder(path, content):
    (path.parent / "deep").mkdir(exist_ok=True)
    rewrite(path.parent / "deep" / path.name, content)


@_of_each_subject
def rename_a_neighbour(path, _):
    long, short = _sibling(path, "spare_one"), _sibling(path, "spare")
    long.rename(short) if long.exists() else short.rename(long)


@_of_each_subject
def touch_the_older(path, _):
    pair = [each for each in (path, _sibling(path, "other")) if each.exists()]
    times = sorted((each.stat().st_mtime, each) for each in pair)
    if times:
        os.utime(times[0][1], (times[-1][0] + 2, times[-1][0] + 2))


@_of_each_subject
def swap(path, content):
    other, draft = _sibling(path, "other"), _sibling(path, "draft")
    if not path.is_file():
        rewrite(path, content)
    path.rename(draft)
    other.rename(path)
    draft.rename(other)


def _link(path, target):
    _clear(path)
    path.symlink_to(os.path.relpath(target.resolve(), path.parent.resolve()))


@_of_each_subject
def link_to_another_file(path, content):
    (target := _store(path.parent.resolve())).write_bytes(content)
    _link(path, target)


@_of_each_subject
def link_to_an_equal_file(path, content):
    link_to_another_file(path, path.read_bytes() if path.is_file() else content)


def _copy_of_the_folder(path, content):
    copy = _store(path.parent)
    shutil.copytree(path.parent, copy)
    rewrite(copy / path.name, content)
    return copy


@_of_each_subject
def link_to_another_folder(path, content):
    _link(path.parent, _copy_of_the_folder(path, content))


@_of_each_subject
def replace_the_folder(path, content):
    copy = _copy_of_the_folder(path, content)
    _clear(path.parent)
    copy.rename(path.parent)


@_edit
def delete_the_folder(study):
    """For this step only, after which it is laid out anew."""
    for subject in study.subjects:
        _clear(study.root / subject.folder)


def _append(study, text_of):
    for subject in study.subjects:
        if (path := study.root / subject.path).is_file():
            with path.open("ab") as file:
                file.write(text_of(subject))


@_edit
def append(study):
    _append(study, lambda subject: subject.addition)


@_edit
def comment(study):
    _append(study, lambda subject: subject.comment)


@_edit
def revert(study):
    """To the first content, whose results the cache still has."""
    for subject in study.subjects:
        rewrite(study.root / subject.path, subject.content(study.FIRST))


@_edit
def commit(study):
    study.project.commit()


@_edit
def check_out_another_branch(study):
    project = study.project
    project.commit()
    project.git("checkout", "--quiet", "-b", f"branch-{study.number}", "first")


def _edit_in(study, root):
    """The original is left as it was, so a result that still rests on it is stale."""
    study.go_to(root)
    EDITS["rewrite"](study)


def _new_root(study):
    root = study.root.parents[1] / f"place {study.number}" / study.root.name
    for beside in ("outside", "versions"):
        if (study.root.parent / beside).exists():
            shutil.copytree(study.root.parent / beside, root.parent / beside)
    root.parent.mkdir(exist_ok=True)
    return root


@_edit
def move_the_project(study):
    study.go_to(study.root.rename(_new_root(study)))


@_edit
def copy_the_project_and_edit(study):
    _edit_in(study, shutil.copytree(study.root, _new_root(study), symlinks=True))


@_edit
def clone_the_project(study):
    root = _new_root(study)
    study.project.commit()
    study.project.git("clone", "--quiet", ".", str(root))
    if (saved := study.root / "data/saved").exists():
        shutil.copytree(saved, root / "data/saved", copy_function=shutil.copy)
    study.forget_what_cells_made()
    study.go_to(root)


@_edit
def delete_what_cells_made(study):
    study.forget_what_cells_made()


@_edit
def work_in_another_folder(study):
    """For this step only."""
    study.working_folder = Path("elsewhere", str(study.number), "deep")
    study.lay_out(study.root / study.working_folder, study.number)


@_edit
def change_the_variable(study):
    study.environment.setenv("SCORE", str(study.number))


@_edit
def unset_or_set_the_variable(study):
    if "SCORE" in os.environ:
        study.environment.delenv("SCORE")
    else:
        change_the_variable(study)


@_edit
def empty_the_variable(study):
    study.environment.setenv("SCORE", "")


@_edit
def set_a_similar_variable(study):
    study.environment.setenv(f"SCORE_{study.number}", str(study.number))
