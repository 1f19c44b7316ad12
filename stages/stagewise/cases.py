"""A data set's items, as the protocol asks them."""

from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

from medrepro.calls.question import Question
from medrepro.calls.types import Picture
from medrepro.errors import MedreproError
from medrepro.files.tables import read_table
from schemas.data import Items
from schemas.results import REFERENCES
from stages import paths
from stages.stagewise.tracing import Trace, read_traces


@dataclass(frozen=True)
class Case:
    item_id: str
    split: str
    hub_row: int | None
    question: Question
    pictures: tuple[Picture, ...]
    group: str


def read_cases(dataset: str) -> dict[str, Case]:
    folder, cases = paths.DATA / dataset, {}
    for row in read_table(Items, folder / "items.parquet").iter_rows(named=True):
        pictures = tuple(Picture(Path(name).stem, folder / name) for name in row["images"])
        if missing := [picture.path for picture in pictures if not picture.path.is_file()]:
            raise MedreproError(f"{missing[0]}, an image of item {row['item_id']}, is missing. Run `dvc repro`.")
        options = dict(zip(ascii_uppercase, row["options"] or [], strict=False))
        question = Question(row["question"], row["kind"], options, row["answer"])
        cases[row["item_id"]] = Case(row["item_id"], row["split"], row["hub_row"], question, pictures, row["group"])
    return cases


def kept_references(dataset: str) -> dict[str, Trace]:
    traces = read_traces(paths.stagewise(dataset, REFERENCES, "filter") / "kept.parquet")
    return {item_id: trace for (item_id, _), trace in traces.items()}
