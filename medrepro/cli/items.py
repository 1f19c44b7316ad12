"""`medrepro items ID`: the question, truth, reply and verdict of each item behind a number."""

import argparse
import csv
import io
import sys
import textwrap
from collections.abc import Iterator

import polars as pl

from medrepro.files.sheets import inert
from medrepro.provenance.loading import load
from medrepro.provenance.terminal import print_lines
from reports.claims import counted


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser(prog="medrepro items", description="List the items behind a number.")
    parser.add_argument("id", metavar="ID", help="protocol/model/dataset/condition/metric")
    parser.add_argument("--wrong", action="store_true", help="only those that count against the model")
    parser.add_argument("--csv", action="store_true", help="print CSV, with all columns")
    parser.add_argument("--private", action="store_true", help="also list credentialed rows; do not share them")
    asked = parser.parse_args(arguments)
    items = load().items(asked.id, wrong=asked.wrong, private=asked.private)
    if not asked.csv:
        print_lines([*_lines(items), f"{counted(len(items), 'row')}."])
        return
    rows = ([inert(cell) if isinstance(cell, str) else cell for cell in row] for row in items.iter_rows())
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([items.columns, *rows])
    if sys.stdout.isatty():
        print_lines([text.getvalue()])
    else:
        sys.stdout.write(text.getvalue())


def _lines(items: pl.DataFrame) -> Iterator[str]:
    varying = [
        name for name in ("model", "dataset", "condition", "metric", "part", "repeat") if items[name].n_unique() > 1
    ]
    for row in items.iter_rows(named=True):
        yield ", ".join([row["item_id"], *(f"{name} {row[name]}" for name in varying)])
        value = "" if row["value"] is None else f" (value {row['value']:.4g})"
        shown = {"Question": row["question"], "Truth": row["truth"], "Reply": row["reply"], "Judge": row["judge_reply"]}
        for label, text in (shown | {"Verdict": row["verdict"] + value}).items():
            if text:
                yield f"  {label:10}{textwrap.indent(text, ' ' * 12).lstrip()}"
        yield ""
