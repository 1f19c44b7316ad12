"""Examples as plain data, and how a few are drawn from one model's run on one data set."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from heapq import nsmallest
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import polars as pl

from medrepro.files.hashing import digest
from medrepro.files.tables import Table, read_columns, read_where
from schemas.replies import IMPORTED_RECORD
from schemas.results import Evidence

LONGEST_TEXT = 2000
Row = dict[str, Any]


@dataclass(frozen=True)
class Kind:
    name: str
    meaning: str


@dataclass(frozen=True)
class Passage:
    label: str
    text: str
    note: str = ""  # where it came from, or the verdict on it
    tone: str = ""  # good, bad or given; or claim, with starts or spreads after it if it is unsupported


@dataclass(frozen=True)
class Panel:
    title: str
    passages: list[Passage]
    images: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class Example:
    """An item above its panels. The first panel is shown beside one other, which the reader picks."""

    item: Panel
    panels: list[Panel]


@dataclass(frozen=True)
class Shelf:
    """The examples of one kind from one run, each with the place of the panel that shows why it is of that kind."""

    kind: Kind
    total: int
    examples: list[tuple[Example, int]]


@dataclass(frozen=True, kw_only=True)
class RunTables:
    folder: Path  # holds the model's stages; those that use no tested model are in its siblings
    data: Path
    items: pl.DataFrame
    seed: int
    cap: int

    def evidence(self, stage: str) -> pl.DataFrame:
        """Read a stage's evidence. Examples are chosen from it, so that they agree with the numbers."""
        columns = ["condition", "metric", "item_id", "status", "value"]
        return read_columns(Evidence, self.folder / stage / "evidence.parquet", columns)

    def record(self, stage: str, name: str) -> Path:
        """Return a stage's record of the tested model's replies, which has another name if they were imported."""
        imported = self.folder / stage / IMPORTED_RECORD
        return imported if imported.is_file() else imported.with_name(name)

    def draw(self, keys: Iterable[str]) -> list[str]:
        """Draw keys in one seeded order for all models, so that the same items and images tend to come up."""
        return nsmallest(self.cap, keys, key=lambda key: _place(self.seed, key))

    def shelves(
        self, found: Mapping[Kind, Mapping[str, int]], make: Callable[["RunTables", set[str]], Mapping[str, Example]]
    ) -> list[Shelf]:
        """Draw examples of each kind. `found` maps keys to the panel to open, and `make` builds those drawn."""
        drawn = {kind: self.draw(panels) for kind, panels in found.items()}
        made = make(self, {key for keys in drawn.values() for key in keys})
        return [
            Shelf(kind, len(panels), [(made[key], panels[key]) for key in drawn[kind]])
            for kind, panels in found.items()
        ]

    def item(self, item_id: str) -> Panel:
        row = self.items.row(by_predicate=pl.col("item_id") == item_id, named=True)
        images = [self.data / name for name in row["images"]]
        return Panel(item_id, asked(row["question"], row["options"], row["answer"]), images)


@lru_cache(maxsize=2**18)
def _place(seed: int, key: str) -> str:
    return digest(seed, "examples", key)


def rows_about(table: type[Table], path: Path, item_ids: Collection[str]) -> list[Row]:
    return read_where(table, path, pl.col("item_id").is_in(list(item_ids))).to_dicts()


def option(options: list[str] | None, letter: str) -> str:
    return f"{letter}: {options[ascii_uppercase.index(letter)]}" if options else letter


def asked(question: str, options: list[str] | None, answer: str) -> list[Passage]:
    offered = "\n".join(option(options, letter) for letter in ascii_uppercase[: len(options or [])])
    passages = [Passage("Question", question), Passage("Options", offered), Passage("Truth", option(options, answer))]
    return [passage for passage in passages if passage.text]
