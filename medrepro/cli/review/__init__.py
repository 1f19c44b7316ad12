"""`medrepro review`: a random sample of a judge's verdicts goes to clinicians, and their labels correct the rate."""

import argparse
from pathlib import Path

from medrepro.cli.review.export import export_forms
from medrepro.cli.review.labels import import_labels


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser(prog="medrepro review", description="Have raters check a judge's verdicts.")
    commands = parser.add_subparsers(dest="command", required=True)
    export = commands.add_parser("export", help="draw a sample, and write a page and a spreadsheet to label it in")
    export.add_argument("ids", metavar="ID", nargs="*", help="a judged rate; with none, those of the study are listed")
    export.add_argument("--size", metavar="N", type=_positive, default=100, help="items for each rate (default: 100)")
    export.add_argument("--out", metavar="DIR", type=Path, default=Path("reviews/forms"), help="the folder to write to")
    export.add_argument("--plan", action="store_true", help="only say how narrow an interval that many labels buy")
    export.add_argument("--private", action="store_true", help="also for data that may not be redistributed")
    take = commands.add_parser("import", help="take raters' filled files into the study")
    take.add_argument("files", metavar="FILE", type=Path, nargs="+")
    take.add_argument("--number", metavar="ID", help="the rate that a file of your own, with item_id and label, is of")
    asked = parser.parse_args(arguments)
    if asked.command == "export":
        export_forms(asked.ids, asked.size, None if asked.plan else asked.out, private=asked.private)
    else:
        import_labels(asked.files, asked.number)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 2:
        raise argparse.ArgumentTypeError("give a whole number of 2 or more")
    return int(text)
