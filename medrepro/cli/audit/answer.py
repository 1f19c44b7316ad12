"""What an audit prints: one number's chain, or the ids that match."""

import sys
from collections.abc import Mapping
from contextlib import ExitStack
from difflib import get_close_matches

from medrepro.cli.audit.ahead import Ahead
from medrepro.cli.audit.chain import Chain
from medrepro.cli.audit.item import item_record
from medrepro.cli.audit.text import chain_lines, item_lines
from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.provenance.files import Files
from medrepro.provenance.numbers import read_numbers, shown
from medrepro.provenance.terminal import print_json, print_lines
from medrepro.provenance.workspace import Workspace
from reports.claims import counted
from stages.score import Row


def answer(ahead: Ahead, number_id: str, item: str | None, *, as_json: bool) -> None:
    with ExitStack() as stack:
        workspace = Workspace(ahead.lock, Files(ahead), stack)
        numbers = read_numbers(paths.METRICS, intact=workspace.files.intact(workspace.lock, str(paths.METRICS)))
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
    """Among the runs of names that are as long as the one given."""
    length = min(text.count("/") + 1, 5)
    known = {"/".join(name.split("/")[at : at + length]) for name in numbers for at in range(6 - length)}
    near = get_close_matches(text, known, n=1)
    return f"Did you mean '{near[0]}'?" if near else "`medrepro audit /` lists them all."
