"""`medrepro audit ID`: recompute one number from its evidence, and show all that it rests on."""

import argparse
import sys
from collections.abc import Mapping
from difflib import get_close_matches

from medrepro.cli import RUN_STUDY_CODE
from medrepro.cli.audit.chain import Chain
from medrepro.cli.audit.item import item_record
from medrepro.cli.audit.text import chain_lines, item_lines
from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.provenance.numbers import read_numbers, shown
from medrepro.provenance.terminal import print_json, print_lines
from medrepro.provenance.workspace import open_workspace
from reports.claims import counted
from stages.score import Row


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser(prog="medrepro audit", description="Recompute a number, and show its chain.")
    parser.add_argument("id", metavar="ID", help="protocol/model/dataset/condition/metric; a part lists the matches")
    parser.add_argument("--item", help="show this item's prompts, raw replies and verdicts")
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    parser.add_argument(RUN_STUDY_CODE, action="store_true", help="in a study with a copy of the code, let that audit")
    asked = parser.parse_args(arguments)
    number_id, item, as_json = asked.id, asked.item, asked.json
    with open_workspace() as workspace:
        numbers = read_numbers(paths.METRICS)
        if number_id not in numbers:
            _list_matches(number_id, numbers, as_json=as_json)
            return
        chain = Chain(workspace, numbers, number_id)
        found = chain.record()
        if item is not None:
            found["item"] = item_record(chain, item)
    if as_json:
        print_json(found)
    else:
        print_lines(item_lines(found) if "item" in found else chain_lines(found))
    if not found["matches"] or found["replies"]["missing"]:
        sys.exit(1)


def _list_matches(text: str, numbers: Mapping[str, Row], *, as_json: bool) -> None:
    parts = text.lower().split("/")
    matches = [name for name in numbers if text.lower() in name.lower()]
    matches = matches or [name for name in numbers if set(parts) <= set(name.lower().split("/"))]
    if not matches:
        raise MedreproError(f"No number's id holds {text!r}. {_nearest(text, numbers)}")
    if as_json:
        print_json({"candidates": [numbers[name] for name in matches]})
        return
    width = max(map(len, matches))
    rows = [f"{name:{width}}  {shown(numbers[name])}" for name in matches]
    print_lines([*rows, "", f"{counted(len(matches), 'number')} found. Give a whole id to audit one."])


def _nearest(text: str, numbers: Mapping[str, Row]) -> str:
    """Suggest the nearest part of an id that has as many names as the text."""
    length = min(text.count("/") + 1, 5)
    known = {"/".join(name.split("/")[at : at + length]) for name in numbers for at in range(6 - length)}
    near = get_close_matches(text, known, n=1)
    return f"Did you mean '{near[0]}'?" if near else "`medrepro audit /` lists them all."
