"""`medrepro batch`: a served model's calls go out, and its answers come back, as OpenAI batch files."""

import argparse
from pathlib import Path

from medrepro.cli.batch.answers import import_answers
from medrepro.cli.batch.requests import export_requests
from medrepro.cli.batch.study import open_study


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser(prog="medrepro batch", description="Have a batch job answer a model's calls.")
    commands = parser.add_subparsers(dest="command", required=True)
    export = commands.add_parser("export", help="write the calls that a served model can answer next")
    export.add_argument("model", metavar="MODEL", help="an `engine: openai` model in params.yaml")
    export.add_argument("file", metavar="FILE", type=Path, help="the batch file to write, such as calls.jsonl")
    export.add_argument("--failed", action="store_true", help="also write the calls that a batch has failed for good")
    store = commands.add_parser("import", help="store the answers in a batch's output and error files")
    store.add_argument("files", metavar="FILE", type=Path, nargs="+")
    asked = parser.parse_args(arguments)
    if asked.command == "export":
        export_requests(open_study(), asked.model, asked.file.absolute(), with_failed=asked.failed)
    else:
        import_answers(open_study(), asked.files)
