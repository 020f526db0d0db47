"""[table.NAME]: recorded, checked, and written into a paper."""

import json
import math
import re
import shutil
import statistics
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pypdfium2
import pytest
from markdown_it import MarkdownIt
from pages import classed, reported, text
from papers import md
from projects import CLAIM
from projects import EXPERIMENT as TRIAL

import claimcube
from claimcube.errors import UsageError
from claimcube.records.format import Record, record_text

PAGE = Path(__file__).parents[2] / "docs/paper.md"
ODD, SHARE = "[a|b] <c> #1 $x$ *y* ~^\\{", "R&D 5%"
# Two of mnist's print the same, and are tied for best. One entry and one whole row are missing.
MEANS = {
    ("base_line", 1, "mnist"): 0.70,
    ("base_line", 1, SHARE): -0.10,
    ("base_line", 2, "mnist"): 0.9101,
    ("base_line", 2, SHARE): 0.55,
    (ODD, 1, "mnist"): 0.9099,
}
EXPERIMENT = """
[experiment.e]
file = "r.csv"
dims = ["method", "size", "dataset", "seed"]
replicate = "seed"
"""
TABLE = """
[table.main]
value = "100 * accuracy"
rows = ["method", "size"]
columns = "dataset"
cell = "{mean:.1f} ± {std:.1f}"
best = "max"
"""
HEAD = ["method", "size", "mnist", SHARE]
BODY = [
    ["base_line", "1", "70.0 ± 1.0", "-10.0 ± 1.0"],
    ["", "2", "!91.0 ± 1.0", "!55.0 ± 1.0"],
    [ODD, "1", "!91.0 ± 1.0", "\N{EN DASH}"],
]
MARKDOWN = "Before.\n\n<!-- table t/main -->\n<!-- /table -->\nAfter.\n"
LATEX = "\\documentclass{article}\n\\begin{document}\n% table t/main\n% /table\n\\end{document}\n"


def results(project, means=MEANS):
    rows = [
        f"{method},{size},{dataset},{seed},{mean + (seed - 1) / 100}"
        for (method, size, dataset), mean in means.items()
        for seed in range(3)
    ]
    project.write("claims/r.csv", "\n".join(["method,size,dataset,seed,accuracy", *rows]))


@pytest.fixture
def recorded(project):
    results(project)
    project.claims(EXPERIMENT, TABLE)
    assert project("record").code == 0
    return project


def cells_of(table):
    """What a reader sees, with ! before what is bold."""
    return [
        [
            f"!{text(cell)}" if {"strong", "b"} & {e.tag for e in cell} else text(cell)
            for cell in row
        ]
        for row in table.iter("tr")
    ]


def written(project, source=MARKDOWN):
    path = project.write("p.md", source)
    ran = project("paper", "p.md", "--write")
    assert ran.code == 0, ran.text
    assert project("paper", "p.md").code == 0
    html = MarkdownIt("commonmark").enable("table").render(path.read_text())
    return cells_of(ElementTree.fromstring(f"<div>{html}</div>").find(".//table"))


def test_a_table_is_right_in_markdown_and_in_the_report(recorded):
    assert written(recorded) == [HEAD, *BODY]
    page = reported(recorded)
    (sheet,) = classed(page, "sheet")
    assert cells_of(sheet) == [HEAD, *BODY]
    assert "mean, standard deviation" in text(sheet)
    assert (text(page.find(".//h1")), text(classed(page, "total")[0])) == ("1 table", "1 table")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_table_compiles_with_no_package_and_prints_its_labels(recorded):
    path = recorded.write("p.tex", LATEX)
    assert recorded("paper", "p.tex", "--write").code == recorded("paper", "p.tex").code == 0
    bold = re.findall(r"\\textbf\{\\boldmath (\S+)", path.read_text())
    assert bold == ["91.0", "55.0", "91.0"] and r"base\_line" in path.read_text()
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "p.tex"]
    subprocess.run(command, check=True, capture_output=True)
    printed = pypdfium2.PdfDocument("p.pdf")[0].get_textpage().get_text_range()
    for part in (SHARE, "[a|b] <c> #1 $x$ *y*", "70.0 ± 1.0 \N{MINUS SIGN}10.0 ± 1.0"):
        assert part.replace(" ", "") in "".join(printed.split())


def test_a_number_that_moves_changes_the_table_its_bold_and_a_strict_check(recorded):
    written(recorded)
    assert recorded("check", "--strict").code == 0
    results(recorded, MEANS | {("base_line", 1, "mnist"): 0.95})
    ran = recorded("check", "--strict")
    assert ran.code == 1 and "recorded 70, now 95" in ran.text
    assert recorded("check").code == recorded("record").code == 0
    ran = recorded("paper", "p.md")
    assert ran.code == 1 and "+ | base_line | 1 | **95.0 ± 1.0**" in ran.text
    rows = written(recorded, Path("p.md").read_text())
    assert [row[2] for row in rows[1:]] == ["!95.0 ± 1.0", "91.0 ± 1.0", "91.0 ± 1.0"]


def test_an_entry_that_goes_is_a_change_and_one_that_lacks_a_seed_an_error(recorded):
    path = recorded.root / "claims/r.csv"
    rows = path.read_text().splitlines()
    path.write_text("\n".join(rows[:1] + rows[4:]))
    assert recorded.check().claim["changed"]
    path.write_text("\n".join(rows[:1] + rows[2:]))
    ran = recorded("check")
    assert ran.code == 2 and "accuracy is missing or NaN at" in ran.text


def test_the_layout_may_change_without_a_new_record_and_the_value_may_not(recorded):
    recorded.claims(
        EXPERIMENT,
        """
        [table.main]
        value = "100 * accuracy"
        rows = "dataset"
        columns = ["method", "size"]
        cell = "{median:.0f} [{low:.1f}, {high:.1f}] n={n}"
        best = { mnist = "min" }
        best_over = ["method", "size"]
        missing = "n/a"
        labels.method.base_line = "*Base*"
        titles.size = "k"
        markup = "markdown"
        """,
    )
    assert written(recorded) == [
        ["dataset", "Base , k = 1", "Base , k = 2", f"{ODD}, k = 1"],
        ["mnist", "!70 [67.5, 72.5] n=3", "91 [88.5, 93.5] n=3", "91 [88.5, 93.5] n=3"],
        [SHARE, "-10 [-12.5, -7.5] n=3", "55 [52.5, 57.5] n=3", "n/a"],
    ]
    recorded.edit("claims/t.toml", "100 *", "10 *")
    ran = recorded("paper", "p.md")
    assert ran.code == 2 and "out of date" in ran.text


def test_the_file_keeps_its_indent_line_ends_encoding_and_own_tabular(recorded):
    path = recorded.root / "p.md"
    path.write_bytes(b"caf\xe9\r\n\r\n> <!-- table t/main -->\r\n> <!-- /table -->\r\n")
    assert recorded("paper", "p.md", "--write").code == recorded("paper", "p.md").code == 0
    assert b"\r\n> | base_line | 1 | 70.0 &#177; 1.0 |" in path.read_bytes()
    own = "\\begin{tabular}{@{}llcc@{}}\n  % table t/main body\n  % /table\n\\end{tabular}\n"
    path = recorded.write("p.tex", f"\\usepackage{{booktabs}}\n{own}% table t/main\n% /table\n")
    assert recorded("paper", "p.tex", "--write").code == 0
    assert "body\n  base\\_line & 1 & 70.0" in path.read_text()
    assert path.read_text().count("\\toprule") == 1
    path.write_text(path.read_text().replace(" & ", "    &  "))  # as a formatter would
    assert recorded("paper", "p.tex").code == 0


@pytest.mark.parametrize(
    ("name", "source", "told"),
    [
        ("p.md", "<!-- table t/main -->\nMy text.\n", "not closed"),
        ("p.md", "<!-- table t/main -->\n\nMy text.\n\n<!-- /table -->", "more than a table"),
        ("p.md", "<!-- table t/main -->\n|a|\n|-|\nMine.\n<!-- /table -->", "text under"),
        ("p.md", "a <!-- table t/main --><!-- /table -->", "a line of its own"),
        ("p.md", "<!-- table t/mian -->\n<!-- /table -->", "did you mean 't/main'"),
        ("p.md", "<!-- tabel t/main -->\n<!-- /table -->", "closes no table"),
        ("p.md", f"Is {md(1, 't/main')}", "name an entry"),
        ("p.tex", "% table t/main\n\\caption{Mine}\n% /table", "more than one tabular"),
        ("p.tex", "% table t/main body\nMy text.\n% /table", "more than rows"),
    ],
)
def test_what_is_not_a_table_is_never_written_over(recorded, name, source, told):
    path = recorded.write(name, source)
    ran = recorded("paper", name, "--write")
    assert ran.code == 2 and told in ran.text and path.read_text() == source


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('columns = "dataset"', "", "'dataset' is left over"),
        ('"dataset"\ncell', '"datset"\ncell', "did you mean 'dataset'"),
        ('"size"]\ncol', '"size", "seed"]\ncol', "replicate = false"),
        ("{mean:", "{maen:", "did you mean 'mean'"),
        ("{std:.1f}", "{std:d}", "Unknown format code"),
        ('"max"', '"most"', 'best is "max" or "min"'),
        ('best = "max"', "above = 0", "unknown key 'above'"),
        ("[table.main]", "[claim.main]\nskip = 'x'\n[table.main]", "share an ID"),
    ],
)
def test_a_mistake_names_the_table(project, old, new, told):
    results(project)
    project.claims(EXPERIMENT, TABLE.replace(old, new))
    ran = project("check")
    assert ran.code == 2 and "table.main" in ran.text and told in ran.text


def test_the_manuals_tables_stand_beside_published_numbers_presets_and_other_claims(project):
    blocks = re.findall(r"```toml\n(.*?)```", PAGE.read_text(), re.DOTALL)
    _, beside, summary, own_cells = blocks
    rows = [f"{m},{s},{a + s / 100}" for m, a in (("old", 0.5), ("new", 0.7)) for s in range(5)]
    project.write("claims/r.csv", "\n".join(["method,seed,accuracy", *rows]))
    project.write("claims/few.csv", "\n".join(["method,seed,accuracy", *rows[5:8]]))
    project.claims(
        """
        [experiment.e]
        file = "r.csv"
        dims = ["method", "seed"]
        replicate = "seed"
        published = [{ method = "old", accuracy = 0.4 }, { method = "new", accuracy = 0.8 }]
        [claim.new-is-better]
        value = 'accuracy.sel(method="new")'
        above = 0.6
        [preset.small]
        experiment.e.file = "few.csv"
        """,
        beside,
        re.sub(r"claims = .*\n", "", summary),
        own_cells,
    )
    project.write("claims/s.csv", "size,x\n10,1\n1000,3")
    project.write(
        "claims/other.toml",
        "experiment.e = { file = 's.csv', dims = ['size'] }\n"
        "claim.scales = { says = 'It | scales', value = 'x', below = 2 }",
    )
    assert project("record").code == 0
    project.write("p.md", MARKDOWN.replace("main", "beside"))
    assert "record --preset small" in project("paper", "p.md").text
    assert project("record", "--preset", "small").code == 0
    tables = {
        "beside": [
            ["", "old", "new"],
            ["Published", "0.400", "0.800"],
            ["Ours", "0.520", "0.720"],
            ["Small", "\N{EN DASH}", "0.710"],
        ],
        "summary": [
            ["Claim", "Published", "Measured"],
            ["The gain in accuracy", "0.80", "72.0%"],
            ["It | scales", "\N{EN DASH}", "3.00 (fails)"],
        ],
    }
    for name, cells in tables.items():
        assert written(project, MARKDOWN.replace("main", name)) == cells
    in_report = list(map(cells_of, classed(reported(project), "sheet")))
    assert in_report == [tables["summary"], tables["beside"]]


def test_an_abridged_record_gives_every_entry_and_the_spread_of_all_replicates(project):
    values = {arm: [arm + (n * n) % 17 for n in range(200)] for arm in range(120)}
    rows = [f"{arm},{n},{x}" for arm, own in values.items() for n, x in enumerate(own)]
    project.write("claims/r.csv", "\n".join(["arm,n,x", *rows]))
    project.claims(
        "experiment.e = { file = 'r.csv', dims = ['arm', 'n'], replicate = 'n' }",
        "table.main = { value = 'x', rows = 'arm', cell = '{mean:.4f} {std:.4f} {n}' }",
    )
    claimcube.record()
    assert json.loads(Path("claims/t.record.json").read_text())["claims"]["main"]["abridged"]
    assert written(project)[1:] == [
        [str(arm), f"{statistics.mean(own):.4f} {statistics.stdev(own):.4f} 200"]
        for arm, own in values.items()
    ]


def test_a_statistic_of_all_the_replicates_prints_its_interval_and_has_no_spread(project):
    rows = [f"{arm},{n},{n * n + arm}" for arm in (0, 100) for n in range(12)]
    project.write("claims/r.csv", "\n".join(["arm,n,x", *rows]))
    project.claims(
        "experiment.e = { file = 'r.csv', dims = ['arm', 'n'], replicate = 'n' }",
        """table.main = { value = 'x.iqm("n")', rows = 'arm', interval = 'bootstrap' }""",
    )
    claimcube.record()
    middle = statistics.mean(n * n for n in range(3, 9))
    entries = [row[1].partition(" [")[0] for row in written(project)[1:]]
    assert entries == [f"{middle:.2f}", f"{middle + 100:.1f}"]
    assert "interval's low end" in text(classed(reported(project), "sheet")[0])
    project.edit("claims/t.toml", "rows =", "cell = '{std}', rows =")
    assert "use `estimate`" in project("paper", "p.md").text


def test_robustness_passes_over_a_table_and_no_record_is_written_that_cannot_be_read(project):
    choices = "params.gain = 1.0\nalternatives.gain = [2.0]"
    project.claims(TRIAL, choices, CLAIM, "[table.main]\nvalue = 'score'\nrows = 'arm'")
    claimcube.record()
    assert [sweep.id for sweep in claimcube.robustness()] == ["t/better"]
    assert project("check", "--strict").code == 0
    with pytest.raises(UsageError, match="NaN"):
        record_text(Record(seconds_a_cell={"trial": math.nan}))
