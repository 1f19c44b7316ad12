"""A data set's items, as protocols ask them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from medrepro.calls.question import Question
from medrepro.calls.types import Picture
from medrepro.errors import MedreproError
from schemas.data import in_sample_order, read_items
from stages import paths


@dataclass(frozen=True)
class Case:
    item_id: str
    split: str
    hub_row: int | None
    question: Question
    pictures: tuple[Picture, ...]
    group: str


def lettered(options: Iterable[str] | None) -> dict[str, str]:
    return dict(zip(ascii_uppercase, options or [], strict=False))


def pictures_at(files: Iterable[Path]) -> tuple[Picture, ...]:
    """Each file is named by its pixels' hash."""
    pictures = tuple(Picture(path.stem, path) for path in files)
    if missing := [picture.path for picture in pictures if not picture.path.is_file()]:
        raise MedreproError(f"The image {missing[0]} is missing. Run `dvc repro`.")
    return pictures


def read_cases(dataset: str) -> dict[str, Case]:
    """Its questions. Of MedVH's rows, a request for a report is none, and nor is a copy of another row."""
    folder = paths.DATA / dataset
    rows = read_items(folder).iter_rows(named=True)
    asked = (row for row in rows if row["kind"] != "report" and "control-equals-trap" not in row.get("flags", []))
    return {row["item_id"]: _case(row, folder) for row in asked}


def _case(row: Mapping[str, Any], folder: Path) -> Case:
    question = Question(row["question"], row["kind"], lettered(row["options"]), row["answer"])
    pictures = pictures_at(folder / name for name in row["images"])
    return Case(row["item_id"], row["split"], row["hub_row"], question, pictures, row["group"])


def split_of(cases: Mapping[str, Case], split: str, seed: int, *, protocol: str, dataset: str) -> list[Case]:
    """The split that a protocol tests, in the order of which `limit` takes the head."""
    if not (ids := [item_id for item_id, case in cases.items() if case.split == split]):
        splits = ", ".join(sorted({case.split for case in cases.values()}))
        raise MedreproError(f"{protocol}.split is '{split}', and {dataset} has only: {splits}.")
    return [cases[item_id] for item_id in in_sample_order(ids, seed)]
