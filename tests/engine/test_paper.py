"""Marked numbers in a paper."""

import re
import shutil
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from papers import against, md, tex
from projects import CLAIM, EXPERIMENT, examples

import claimcube
from claimcube.manuscripts.printed import Printed

PAGE = Path(__file__).parents[2] / "docs/paper.md"


@pytest.mark.parametrize(
    ("shown", "value", "other", "then"),
    [
        ("1.990", 1.9904, 2, "2.000"),
        ("-0.12", -0.1249, -0.3, "-0.30"),
        ("\u22120.12", -0.12, -0.3, "\u22120.30"),
        ("$-$0.12", -0.12, 0.3, "0.30"),
        ("$-0.12$", -0.12, 0.3, "$0.30$"),
        ("+0.12", 0.12, -0.3, "-0.30"),
        ("-0.00", -0.001, 0.5, "0.50"),
        ("0.5", 0.5, -0.01, "0.0"),
        (".25", 0.25, 0.75, ".75"),
        ("1,234", 1234.4, 1234567, "1,234,567"),
        ("1{,}234.5", 1234.5, 999, "999.0"),
        ("12\\,345", 12345, 54321, "54\\,321"),
        ("12\u202f345", 12345, 54321, "54\u202f321"),
        ("1.2e-3", 0.00124, 4.56e-7, "4.6e-7"),
        ("1.2E-03", 0.0012, 9.96e-2, "1.0E-01"),
        ("$1.2\\times10^{-3}$", 0.0012, 340, "$3.4\\times10^{2}$"),
        ("$1.2 \\cdot 10^3$", 1200, 0.034, "$3.4 \\cdot 10^{-2}$"),
        ("1.2 \u00d7 10\u207b\u00b3", 0.0012, 3e-12, "3.0 \u00d7 10\u207b\u00b9\u00b2"),
        ("**14.2**%", 14.24, 9, "**9.0**%"),
        ("\\textbf{14.2}\\%", 14.2, 9, "\\textbf{9.0}\\%"),
        ("2.5x", 2.5, 3, "3.0x"),
        ("0.12", 0.125, 0.1351, "0.14"),
        ("0.13", 0.125, 0.1249, "0.12"),
        (r"$-\mathbf{0.14}$", -0.142, 0.142, r"$\mathbf{0.14}$"),
        ("-**0.14**", -0.142, 0.142, "**0.14**"),
        ("-**0.14**", -0.142, -0.3, "-**0.30**"),
        ("{-}0.14", -0.142, 0.142, "0.14"),
        (r"\textbf{$-$}\,0.14", -0.142, 0.142, r"\textbf{}\,0.14"),
        ("&#8722;<b>0.14</b>", -0.142, 0.142, "<b>0.14</b>"),
        ("+**0.14**", 0.142, -0.142, "-**0.14**"),
        (r"\phantom{-}0.14", 0.142, -0.142, r"\phantom{-}-0.14"),
        ("<0.001", 0.00002, 0.0234, "<0.024"),
        ("<0.001", 0.0009, 0.001, "<0.002"),
        ("&lt; 1e-4", 3e-9, 0.0021, "&lt; 3e-3"),
        (r"$\le 0.05$", 0.05, 0.051, r"$\le 0.06$"),
        (r">99\%", 99.7, 98.7, r">98\%"),
        (">-0.1", 0, -0.25, ">-0.3"),
    ],
)
def test_numbers_are_read_and_corrected_as_people_print_them(shown, value, other, then):
    assert against(value, md(shown)).text == md(shown)
    assert against(other, md(shown)).text == md(then)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (md("1,99"), "decimal comma"),
        (md("1,991"), "decimal comma"),
        (md("1.9 ± 0.1"), "more than one number"),
        (md("2M"), "more than one number"),
        (md("TBD"), "holds no number"),
        (md("2", "t/c estimte"), "did you mean 'estimate'"),
        (md("2", "t/c low high"), "one field"),
        (md("2", "t/c scale=1"), "put `at` before it"),
        (md("2", "t/c at scale=1"), "no point at scale=1"),
        (md("2", "t/c published"), "no `published`"),
        (md("true", "t/c verdict"), "must be one verdict"),
        ("<!-- claim t/c -->1.991 and " + md("1.991"), "not closed"),
        ("<!-- cliam t/c -->1.991<!-- /claim -->", "closes no mark"),
        ("<!-- claim c -->1.991", "SOURCE/NAME"),
    ],
)
def test_a_broken_mark_is_an_error_with_its_line(text, told):
    (error,) = against(1.991, f"One\r\n\r\nIt is {text}.").errors
    assert error.startswith("p.md:3: ") and told in error


@pytest.mark.parametrize(
    ("text", "value", "then"),
    [
        ("$-MARK$", -0.3, "0.30"),
        ("from 0.1--MARK", 0.3, "0.30"),
        ("top-MARK", 0.3, "0.30"),
        ("$a - MARK$", 0.3, "0.30"),
        ("$0.1 < MARK$", 0.304, "0.30"),
        ("at $< MARK$", 0.296, "0.30"),
        ("MARK% a comment", 0.3, "0.30"),
        ("MARK", -0.3, r"\ensuremath{-}0.30"),
    ],
)
def test_what_stands_beside_a_mark_is_read_with_it(text, value, then):
    found = against(value, text.replace("MARK", tex("0.14")), "p.tex")
    assert (found.errors, found.text) == ([], text.replace("MARK", tex(then)))


@pytest.mark.parametrize(
    ("text", "value", "told"),
    [
        (f"$-{tex('0.14')}$", 0.142, "a minus stands before the mark"),
        (f"is -**{md('0.14')}**", 0.142, "a minus stands before the mark"),
        (f"$+{tex('0.14')}$", -0.142, "a plus stands before the mark"),
        (tex("- -0.14"), 0.142, "a sign that cannot be read"),
        (f"is $>{tex(99)}$", 99.7, "is not above 100"),
        (f"is &gt; {md(99)}", 98.7, "is not above 99"),
        (tex(r"14.2\%"), 0.142, "add `percent`"),
        (f"is {md('0.0')}%", 0.142, "add `percent`"),
        (tex("142") + r"\,\%", 1.42, "add `percent`"),
    ],
)
def test_what_might_be_false_is_refused(text, value, told):
    found = against(value, text, "p.md" if "<!--" in text else "p.tex")
    assert told in found.errors[0] and found.text == text


def test_the_spread_and_the_p_value_are_those_of_the_replicates():
    seeds = 1.0, 2.0, 6.0, 7.0
    p_value = scipy.stats.ttest_1samp(seeds, 9).pvalue
    right = {"std": "2.944", "mean": "4.000", "median": "4.000", "p_value": f"{p_value:.3f}"}
    for field, shown in right.items():
        found = against(seeds, md("0.500", f"t/c {field}"), below=9)
        assert found.text == md(shown, f"t/c {field}")
    limit = f"$p < {tex('0.001', 't/c p_value')}$"
    assert against(seeds, limit, "p.tex", below=900).text == limit
    assert against(seeds, limit, "p.tex", below=9).text == limit.replace("0.001", "0.043")
    assert "<0.001" in against(seeds, md("0.500", "t/c p_value"), below=900).errors[0]


@pytest.mark.parametrize(
    ("name", "hidden"),
    [
        ("p.md", f"```\n{md(1)}\n```"),
        ("p.qmd", f"- a\n\n  ~~~~{{python}}\n  ```\n  {md(1)}\n  ~~~~"),
        ("p.md", f"    {md(1)}"),
        ("p.md", f"Write `{md(1)}` or `` ` {md(1)} ``."),
        ("p.md", f"<!-- It was {md(1)} and\n\nthen {md(1)}. -->"),
        ("p.md", "<!-- claim that we should check again -->"),
        ("p.tex", "% \\claim{t/c}{1}"),
        ("p.tex", "a\\\\% \\claim{t/c}{1}"),
        ("p.tex", "\\begin{verbatim}\n\\claim{t/c}{1}\n\\end{verbatim} \\verb|\\claim{t/c}{1}|"),
        ("p.tex", "\\iffalse \\ifx a\\else\\fi \\claim{t/c}{1} \\fi"),
        ("p.tex", "\\newcommand{\\claim}[2]{#2} \\def\\claim#1#2{#2} \\claims{a}"),
    ],
)
def test_a_mark_in_code_or_a_comment_is_left_alone(name, hidden):
    live = "50\\% \\claim{t/c}{%s}" if name == "p.tex" else "A ` and " + md("%s")
    found = against(7, f"{hidden}\n\n{live.replace('%s', '1')}", name)
    assert (found.errors, found.text) == ([], f"{hidden}\n\n{live.replace('%s', '7')}")
    assert len(found.ignored) == hidden.count("t/c")


def test_a_mark_in_a_nested_list_or_a_table_is_no_code():
    text = f"- a\n\n    - b {md(1)}\n\n| a |\n|---|\n| {md(1)} |\n"
    found = against(7, text)
    assert (len(found.marks), found.warnings) == (2, [])


def test_a_mark_that_would_break_its_paragraph_is_pointed_out():
    assert "p.md:2: a mark at the start" in against(7, f"It is\n{md(7)}").warnings[0]
    assert not against(7, f"It is:\n\n{md(7)}\n").warnings


shapes = st.builds(
    "{}{}{}{}".format,
    st.sampled_from(["", "-", "+", "\u2212", "$-$"]),
    st.sampled_from(["0", "7", "12{,}345", "1 000"]),
    st.sampled_from(["", ".0", ".123"]),
    st.sampled_from(["", "e-3", "E+05", "\\times10^{4}"]),
)
prose = st.text("ab 1.\n\r*é\udce9", max_size=8).map("a{}a".format)


@given(st.lists(st.tuples(prose, shapes), min_size=1, max_size=4), st.floats(-1e12, 1e12))
def test_after_writing_the_check_passes_and_only_the_marked_numbers_differ(parts, value):
    text = "".join(f"{words}\\claim{{t/c}}{{{shown}}}" for words, shown in parts)
    first = against(value, text, "p.tex")
    second = against(value, first.text, "p.tex")
    assert not (first.errors or second.errors or any(mark.corrected for mark in second.marks))
    assert second.text == "".join(
        f"{words}\\claim{{t/c}}{{{mark.printed}}}"
        for (words, _), mark in zip(parts, second.marks, strict=True)
    )
    for (_, shown), mark in zip(parts, second.marks, strict=True):
        before, now = (re.search(r"\.\d+|$", one)[0] for one in (shown, mark.printed))
        assert len(before) == len(now)


PIECES = [
    "<!--",
    "-->",
    " claim t/c ",
    "/claim",
    "`",
    "```",
    "\n",
    "\n\n",
    "    ",
    "1.5",
    "e9",
    "-",
]
PIECES += ["\\claim", "{", "}", "t/c", "%", "\\iffalse", "\\verb|", '"', " at ", "a=1", "\\", "⁻"]


@settings(max_examples=examples(300))
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.booleans())
def test_any_text_gives_marks_or_clear_errors(text, inside):
    for name, whole in (("p.md", md(text)), ("p.tex", f"\\claim{{t/c}}{{{text}}}")):
        found = against(2.5, whole if inside else text, name)
        assert all(re.match(r"p\.\w+:\d+: \S", error) for error in found.errors)
        assert found.errors or not any(m.corrected for m in against(2.5, found.text, name).marks)


def test_an_exponent_too_large_for_a_float_is_still_a_number():
    assert not Printed.read("1e999").agrees_with(Decimal(1))


@pytest.fixture
def recorded(project):
    curve = "[claim.curve]\nvalue = 'score'\nabove = 100\npublished = 0.25"
    project.claims(EXPERIMENT, "params.gain = 1.0", CLAIM, curve, "[preset.big]")
    project.edit("claims/t.toml", "[preset.big]", "[preset.big]\nexperiment.trial.params.gain = 5")
    project("record")
    project("record", "--preset", "big")
    return project


def test_each_field_is_compared_and_corrected(recorded):
    asked = {
        "t/better": "1.01", "t/better low": "0.998", "t/better high percent": "101.8",
        "t/better replicates": "5", "t/better preset=big": "5.0", "t/curve at arm=old": "20",
        "t/curve published at arm=new": "0.25",
    }  # fmt: skip
    right = "".join(f"Is {md(shown, says)}\n" for says, shown in asked.items())
    right += f"It {md('**Fails**', 't/curve verdict')}."
    wrong = re.sub(r"(?<=-->)\d+", "3", right).replace("Fails", "Holds")
    path = recorded.write("paper.md", wrong)
    ran = recorded("paper", "paper.md")
    assert (
        ran.code == 1 and "paper.md:2: t/better (low) reads 3.998; the record has 0.998" in ran.out
    )
    assert recorded("paper", "paper.md", "--json").json["differing"] == 8
    assert path.read_text() == wrong
    assert recorded("paper", "paper.md", "--write").code == 0 and path.read_text() == right
    assert claimcube.paper(path).exit_code == 0


def test_writing_keeps_the_encoding_the_line_ends_and_the_mode(recorded):
    for start in (b"caf\xe9\r\n", b"\xef\xbb\xbfcaf\xc3\xa9\r"):
        (path := recorded.root / "paper.tex").write_bytes(start + b"\\claim{t/better}{9.9}\r\n\n")
        path.chmod(0o640)
        assert recorded("paper", "paper.tex", "--write", "--json").code == 0
        assert path.read_bytes() == start + b"\\claim{t/better}{1.0}\r\n\n"
        assert path.stat().st_mode & 0o777 == 0o640


def test_what_cannot_be_checked_exits_2_and_writes_nothing(recorded):
    stale = recorded.write("stale.md", f"Is {md(9, 't/better')}")
    recorded.write("unknown.md", f"Is {md(9, 't/beter')} or {md(9, 't/better preset=bgi')}")
    ran = recorded("paper", "stale.md", "unknown.md", "--write")
    assert ran.code == 2 and "did you mean 't/better'" in ran.text and "mean 'big'" in ran.text
    recorded.write("none.md", "No marks.")
    (recorded.root / "wide.md").write_text(md(9, "t/better"), encoding="utf-16")
    for name, told in (("none.md", "no mark"), ("wide.md", "UTF-8"), ("trial.py", ".tex")):
        ran = recorded("paper", name)
        assert ran.code == 2 and told in ran.text
    recorded.edit("claims/t.toml", "gain = 1.0", "gain = 2.0")
    ran = recorded("paper", "stale.md", "--write")
    assert ran.code == 2 and "stale.md:1: the record of t/better is out of date" in ran.text
    assert ">9<" in stale.read_text()


def test_ignored_marks_are_counted_in_the_output(recorded):
    recorded.write("p.tex", f"{tex('1.0', 't/better')}\n% {tex(9, 't/better')}\n")
    ran = recorded("paper", "p.tex")
    assert ran.out == "p.tex:2: ignored: in a comment\n1 mark: as recorded; 1 ignored\n"
    assert recorded("paper", "p.tex", "--json").json["ignored"][0]["line"] == 2


def test_marks_are_invisible_in_rendered_markdown():
    html = MarkdownIt().render(f"It is **{md('1.5')}** bits, {md('2', 't/c at a=1, b=x')} *here*.")
    assert re.sub("<!--.*?-->", "", html) == (
        "<p>It is <strong>1.5</strong> bits, 2 <em>here</em>.</p>\n"
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_manuals_latex_compiles_before_and_after_a_correction(tmp_path):
    (example,) = re.findall(r"```latex\n(.*?)```", PAGE.read_text(), re.DOTALL)
    corrected = against((-0.5, -0.6), example, "p.tex")
    assert not corrected.errors and corrected.text != example
    for text in (example, corrected.text):
        (tmp_path / "p.tex").write_text(text)
        command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "p.tex"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
