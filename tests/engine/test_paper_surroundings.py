"""No mark is passed over in silence, whatever stands around it."""

import random
import re
import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from papers import against, md, tex
from projects import examples

# In each, @ is a mark that a reader sees, and ¬ one that a reader does not.
LATEX = [
    "@",
    r"\url{a%20b} @",
    r"\path|a%20b| @",
    r"\href{http://a.example/%7Eb}{@}",
    r"\lstinline{i % 2} @",
    r"\lstinline[language=C]|i % 2| @",
    r"\verb|%| @ \verb+¬+",
    r"50\% @ % ¬",
    r"a\\% ¬",
    r"\footnote{@}",
    "\\begin{abstract}\n    @\n\\end{abstract}",
    "\\begin{verbatim}\n¬ \\iffalse\n\\end{verbatim}\n@",
    "% \\begin{verbatim}\n@",
    r"\iffalse ¬ \else @ \fi",
    r"\iffalse \ifx ab¬\else ¬\fi ¬ \fi @",
    r"\iffalse $a \iff b$ \ifthenelse{1}{¬}{} \fi @",
    r"\let\ifdraft\iffalse @ \iftrue @\fi",
    "% \\iffalse\n@ \\iftrue\\fi",
    "% table w/o bias: ¬\n@",
]
MARKDOWN = [
    "a @",
    "a `¬` @",
    "a ` @",
    "| a |\n|---|\n| ` @ |\n| @ ` |",
    "- a ` @\n- b @ `",
    "# a ` @\nb ` @",
    '!!! note "A"\n\n    a @\n\n        ¬',
    '=== "A tab"\n\n    a @',
    "a[^1]\n\n[^1]: a\n\n    b @",
    "Term\n\n:   a\n\n    b @",
    "> a @\n>\n> ```\n> ¬\n> ```",
    "~~~\n```\n¬\n~~~",
    "```{note}\na @\n```",
    "a\n\n    ¬",
    "<!-- a ¬\n\nb ¬ -->\n\na @",
    "a `<!--` @ -->",
    "a <!-- b\n\nc @ -->",
    "<div>\n` @ `\n</div>",
    "![a @](a.png) [b @](b.md)",
]


def paper(surroundings, mark):
    """Its text, in which each mark prints a number of its own; and the numbers in sight."""
    seen, count = [], 0

    def numbered(place):
        nonlocal count
        count += 1
        if place[0] == "@":
            seen.append(str(100 + count))
        return mark(100 + count)

    return re.sub("[@¬]", numbered, "\n\n".join(surroundings)), seen, count


@pytest.mark.parametrize(
    ("name", "surrounding"),
    [
        *(("p.tex", one) for one in LATEX),
        *(("p.md", one) for one in MARKDOWN),
        ("p.qmd", "---\ntitle: A\n\nabstract: |\n\n    It is @.\n---\n\na @"),
    ],
)
def test_a_mark_in_sight_is_checked_and_any_other_is_counted(name, surrounding):
    text, seen, count = paper([surrounding], tex if name == "p.tex" else md)
    found = against(7, text, name)
    assert (found.errors, [mark.printed for mark in found.marks]) == ([], seen)
    assert len(found.ignored) == count - len(seen) + text.count("% table")


NOISE = ["`", "``", "```", "\n", "\r\n", "\n\n", "    ", "> ", "- ", "|", "<!--", "-->", "\\", "$"]
NOISE += ["%", "{", "}", "\\iffalse ", "\\fi ", "\\else ", "\\verb|", "\\url{", "\\begin{comment}"]
NOISE += ["\\end{comment}", "[^1]: ", "---", "<div>", "a"]


@settings(max_examples=examples(150))
@given(st.lists(st.sampled_from([*NOISE, *LATEX, *MARKDOWN]), max_size=12), st.booleans())
def test_in_any_text_each_mark_is_accounted_for_and_writing_settles_it(parts, latex):
    name, mark = ("p.tex", tex) if latex else ("p.md", md)
    mixed = "".join(parts).replace("% table", "% a").replace("¬", "@").replace("@", " x @ x ")
    text, _, count = paper([mixed], mark)
    first = against(7, text, name)
    assert not first.errors and len(first.marks) + len(first.ignored) == count
    assert first.text.count(mark(7)) == len(first.marks)
    second = against(7, first.text, name)
    assert (second.text, second.ignored) == (first.text, first.ignored)
    assert not any(one.corrected for one in second.marks)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_marks_that_are_checked_are_those_that_tex_runs(tmp_path):
    if subprocess.run(["kpsewhich", "listings.sty"], capture_output=True).returncode:
        pytest.skip("needs LaTeX's listings package")
    body, *_ = paper(random.Random(0).choices(LATEX, k=150), tex)
    text = (
        "\\documentclass{article}\\usepackage{listings,hyperref}\n"
        "\\newcommand{\\claim}[2]{\\typeout{ran #2}}\n"
        f"\\begin{{document}}\na\n\n{body}\n\\end{{document}}\n"
    )
    (tmp_path / "p.tex").write_text(text)
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-draftmode", "p.tex"]
    log = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    ran = re.findall(r"^ran (\d+)", log, re.MULTILINE)
    assert len(ran) > 100
    assert [mark.printed for mark in against(7, text, "p.tex").marks] == ran


@pytest.mark.parametrize("unclosed", ["\\iffalse ", "\\begin{verbatim} "])
def test_what_is_never_closed_hides_nothing_and_costs_linear_work(unclosed):
    def lines_run(count):
        run = []

        def trace(frame, event, _):
            run.append(event)
            return trace if "manuscripts" in frame.f_code.co_filename else None

        before = sys.gettrace()
        sys.settrace(trace)
        try:
            found = against(7, unclosed * count + tex(1), "p.tex")
        finally:
            sys.settrace(before)
        assert len(found.marks) == 1
        return len(run)

    lines_run(1)  # which judges the claim
    assert lines_run(2000) < 11 * lines_run(200)
