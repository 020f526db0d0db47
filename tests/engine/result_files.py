"""One small table of runs, in every kind of file."""

import bz2
import gzip
import json
import lzma
import zipfile

import pandas as pd

RUNS = pd.DataFrame(
    {"arm": ["a", "a", "b", "b"], "seed": [1, 0, 0, 1], "acc": [0.5, 0.25, 1 / 3, 1e-19]}
).assign(note="fine, thanks")
ACC = [[0.25, 0.5], [1 / 3, 1e-19]]
CSV = RUNS.to_csv(index=False)


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("r.csv", CSV)
        archive.writestr("__MACOSX/._r.csv", "")


def workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"read me": ["first"]}).to_excel(book, sheet_name="Notes")
        RUNS.to_excel(book, sheet_name="Runs", startrow=2, startcol=1)


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


ROWS = RUNS.to_dict("records")
WRITERS = {
    "r.csv": lambda path: RUNS.to_csv(path),
    "r.TSV": lambda path: RUNS.to_csv(path, sep="\t", quoting=1),
    "european.csv": lambda path: RUNS.to_csv(path, sep=";", decimal=","),
    "twice.csv": lambda path: path.write_text(CSV + "\ufeff" + CSV),
    "mac.csv": lambda path: path.write_bytes(CSV.replace("\n", "\r").encode()),
    "r.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV.encode())),
    "r.csv.bz2": lambda path: path.write_bytes(bz2.compress(CSV.encode())),
    "r.csv.zip": zipped,
    "r.json": lambda path: path.write_text(json.dumps(ROWS, indent=1)),
    "columns.json": lambda path: path.write_text(json.dumps(RUNS.to_dict("list"))),
    "pandas.json": lambda path: path.write_text(json.dumps(RUNS.to_dict())),
    "lines.json": lambda path: path.write_text(lines(ROWS)),
    "r.jsonl.xz": lambda path: path.write_bytes(lzma.compress(lines(ROWS).encode())),
    "r.parquet": lambda path: RUNS.to_parquet(path),
    "indexed.parquet": lambda path: RUNS.set_index(["arm", "seed"]).to_parquet(path),
    "r.xlsx": workbook,
    "r.md": lambda path: path.write_text(
        "| arm | seed | acc |\n|-|-|-|\n"
        + "".join("| `{arm}` | {seed} | **{acc}** |\n".format(**row) for row in ROWS)
    ),
    "r.nc4": lambda path: RUNS.set_index(["arm", "seed"]).to_xarray().to_netcdf(path),
}
