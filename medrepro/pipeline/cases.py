"""A data set's items, as protocols ask them."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from medrepro.calls.question import Question
from medrepro.calls.types import Picture
from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from schemas.data import in_sample_order, read_items


@dataclass(frozen=True)
class Case:
    item_id: str
    question: Question
    pictures: tuple[Picture, ...]
    _: KW_ONLY
    split: str
    hub_row: int | None
    group: str


def lettered(options: Iterable[str] | None) -> dict[str, str]:
    return dict(zip(ascii_uppercase, options or [], strict=False))


def pictures_at(files: Iterable[Path]) -> tuple[Picture, ...]:
    """Refer to stored images, whose file names are the hashes of their pixels."""
    pictures = tuple(Picture(path.stem, path) for path in files)
    if missing := [picture.path for picture in pictures if not picture.path.is_file()]:
        raise MedreproError(f"The image {missing[0]} is missing. Run `dvc repro`.")
    return pictures


def read_cases(dataset: str) -> dict[str, Case]:
    """Read a data set's questions, leaving out MedVH's report requests and its controls that copy a trap."""
    folder = paths.DATA / dataset
    rows = read_items(folder).iter_rows(named=True)
    asked = (row for row in rows if row["kind"] != "report" and "control-equals-trap" not in row.get("flags", []))
    return {row["item_id"]: _case(row, folder) for row in asked}


def _case(row: Mapping[str, Any], folder: Path) -> Case:
    question = Question(row["question"], row["kind"], lettered(row["options"]), row["answer"])
    pictures = pictures_at(folder / name for name in row["images"])
    return Case(row["item_id"], question, pictures, split=row["split"], hub_row=row["hub_row"], group=row["group"])


def split_of(cases: Mapping[str, Case], split: str, seed: int, *, key: str, dataset: str) -> list[Case]:
    splits = {item_id: case.split for item_id, case in cases.items()}
    return [cases[item_id] for item_id in _ids_in(split, splits, seed, key, dataset)]


def text_split(dataset: str, split: str, seed: int, *, key: str) -> list[dict[str, Any]]:
    """Read one split of a data set that has no images, in sample order."""
    rows = {row["item_id"]: row for row in read_items(paths.DATA / dataset).iter_rows(named=True)}
    splits = {item_id: row["split"] for item_id, row in rows.items()}
    return [rows[item_id] for item_id in _ids_in(split, splits, seed, key, dataset)]


def _ids_in(split: str, splits: Mapping[str, str], seed: int, key: str, dataset: str) -> list[str]:
    """List a split's item ids in sample order. `key` is where params.yaml names the split."""
    if not (ids := [item_id for item_id, own in splits.items() if own == split]):
        raise MedreproError(f"{key} is '{split}', and {dataset} has only: {', '.join(sorted(set(splits.values())))}.")
    return in_sample_order(ids, seed)
