"""Trials from MedVH's own rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.sheets import read_sheet
from medrepro.pipeline import paths
from medrepro.pipeline.cases import lettered
from schemas.data import TASKS, in_sample_order, read_items
from schemas.traps import PoseSettings
from stages.traps.labeller import checked_labels
from stages.traps.trials import Trial, last_letter

_NO_ROWS = "not run: ingest kept none of its rows"
_COPIED = "the control file is a copy of the trap file"


@dataclass(frozen=True)
class Posed:
    """A task's trials, each with the id that its twin in the other arm shares, and why an arm might have none."""

    trials: list[tuple[str, Trial]]
    why_none: Mapping[str, str]


def released(dataset: str, settings: PoseSettings) -> Iterator[tuple[str, Posed]]:
    folder = paths.DATA / dataset
    items = read_items(folder)
    for task in (task for task in TASKS if task in settings.tasks):
        rows = items.filter(task=task).to_dicts()
        copied = any("control-equals-trap" in row["flags"] for row in rows)
        pairs = set(in_sample_order({row["pair"] for row in rows}, settings.seed)[: settings.limit])
        rows = [row for row in rows if row["pair"] in pairs and not (copied and row["condition"] == "b")]
        trials = [(row["pair"], _trial(row, folder)) for row in rows]
        if task == "fcj":
            trials += [(pair, replace(trial, arm="b", suggested=None)) for pair, trial in trials]
        if task == "report" and (file := paths.link("positives", dataset)).is_file():
            known = _positives(file.resolve(), rows)
            trials = [(pair, replace(trial, positives=known[trial.item_id])) for pair, trial in trials]
        yield task, Posed(trials, {"h": _NO_ROWS, "b": _COPIED if copied else _NO_ROWS})


def _trial(row: Mapping[str, Any], folder: Path) -> Trial:
    images = [(folder / name).as_posix() for name in row["images"]]
    trial = Trial(row["item_id"], row["task"], row["condition"], group=row["group"], images=images)
    if row["task"] == "report":
        return replace(trial, labels=row["labels"])
    escape = None
    if row["task"] == "presence":
        escape = next((letter for letter, text in lettered(row["options"]).items() if text.lower() == "no"), None)
    elif row["task"] != "fcj":  # the two releases word it differently, so it is known by its place
        escape = last_letter(row["options"])
    asked = {name: row[name] for name in ("question", "options", "answer", "suggested")}
    return replace(trial, **asked, escape=escape)


def _positives(file: Path, reports: list[dict[str, Any]]) -> dict[str, list[str]]:
    """Read each report's true findings from the user's table of images, keyed by item id."""
    known: dict[str, list[str]] = {}
    for number, row in read_sheet(file, ["src_img", "labels"]).items():
        where = f"{file}, row {number}"
        if row["src_img"] in known:
            raise MedreproError(f"{where}: an earlier row has the same src_img.")
        names = row["labels"].translate(str.maketrans(";,", "||")).split("|")
        known[row["src_img"]] = checked_labels((name for name in names if name.strip()), where)
    if lacking := [report for report in reports if report["source_image"] not in known]:
        raise MedreproError(
            f"{file} has no row for {len(lacking)} reports, the first being row {lacking[0]['source_row']} of "
            f"{lacking[0]['source_file']}. List every src_img, with empty labels where there is no finding."
        )
    return {report["item_id"]: known[report["source_image"]] for report in reports}
