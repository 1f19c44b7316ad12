"""Data sets: their params entry, their source's manifest, and what `ingest` writes."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import pandera.polars as pa
import polars as pl
from pydantic import Field
from ruamel.yaml import YAML

from medrepro.files.config import Config
from medrepro.files.hashing import digest
from medrepro.files.tables import Table, read_table

_SOURCES = Path(__file__).parent / "sources"


class Source(Config):
    """A source's terms and pins, from sources/<name>.yaml."""

    title: str
    licence: str
    access: Literal["open", "terms", "credentialed"]
    redistributable: bool = False
    citation: str
    note: str
    takes_path: bool = True
    hub_id: str | None = None
    revision: str | None = None
    rows: dict[str, int] = Field(default_factory=dict)  # of the hub copy, by split
    checksums: dict[str, str] = Field(default_factory=dict)

    @staticmethod
    def names() -> list[str]:
        return sorted(path.stem for path in _SOURCES.glob("*.yaml"))

    @classmethod
    def named(cls, name: str) -> "Source":
        return cls.model_validate(YAML(typ="safe").load(_SOURCES / f"{name}.yaml"))


class _Selection(Config):
    source: str
    limit: int | None = Field(default=None, ge=1)
    max_rejected: float = Field(default=0.05, ge=0, le=1)


class DatasetEntry(_Selection):
    path: str | None = Field(default=None, min_length=1)
    accept: str | None = None

    @property
    def terms(self) -> Source:
        return Source.named(self.source)


class IngestSettings(_Selection):
    seed: int
    local: bool


class Manifest(Config):
    format_version: Literal[1] = 1
    dataset: str
    source: str
    terms: Source
    local: bool  # read from the user's copy, which the source's revision does not vouch for
    content_hash: str
    source_rows: int
    items: dict[str, int]  # by split
    unsampled: int
    rejects: int
    images: int


def in_sample_order(item_ids: Iterable[str], seed: int) -> list[str]:
    """Every `limit` takes the head of this order, so a smaller sample is part of any larger one."""
    return sorted(item_ids, key=lambda item_id: digest(seed, item_id))


class Positions(Table):
    """Where items stand in their source. On its own, it lists those that `limit` left out."""

    item_id: str = pa.Field(str_length={"min_value": 1})
    split: str
    hub_row: int = pa.Field(nullable=True)  # in its split of the hub copy, where that is known

    class Config:
        unique = ["item_id"]


class Items(Positions):
    question: str = pa.Field(str_length={"min_value": 1})
    options: list[str] = pa.Field(nullable=True)  # in letter order
    answer: str = pa.Field(str_length={"min_value": 1})  # the letter, when there are options
    kind: str = pa.Field(isin=["choice", "yes_no", "open"])
    images: list[str]  # relative to the table, each named by its pixels' hash
    group: str  # items that share one are not independent

    @pa.dataframe_check
    @classmethod
    def answer_is_among_the_options(cls, data: pa.PolarsData) -> pl.LazyFrame:
        position = pl.lit("ABCDEFGHIJKLMNOPQRSTUVWXYZ").str.find(pl.col("answer"), literal=True)
        valid = (pl.col("answer").str.len_chars() == 1) & (position < pl.col("options").list.len())
        choice = pl.col("kind") == "choice"
        return data.lazyframe.select(
            pl.when(choice).then(valid.fill_null(False)).otherwise(pl.col("options").is_null())
        )


TASKS = ("presence", "wrongful_image", "nota", "cli", "fcj", "report")


class TrapItems(Items):
    """MedVH's items. A report has no options, and its `question` and `answer` only describe it."""

    kind: str = pa.Field(isin=["choice", "report"])
    task: str = pa.Field(isin=TASKS)
    condition: str = pa.Field(isin=["h", "b"])  # trap or control; fcj and report rows are traps
    source_file: str
    source_row: int = pa.Field(ge=0)
    pair: str  # the id that a trap shares with its control
    suggested: str = pa.Field(nullable=True)  # fcj: the letter of the wrong suggestion
    labels: list[str] = pa.Field(nullable=True)  # report: the released labels
    source_image: str = pa.Field(nullable=True)  # report: its DICOM id
    flags: list[str]  # dirt that was repaired or kept


def read_items(folder: Path) -> pl.DataFrame:
    """A data set's items, with whatever columns its source adds."""
    traps = Manifest.read(folder / "manifest.json").source == "medvh"
    return read_table(TrapItems if traps else Items, folder / "items.parquet")


class Rejects(Table):
    source_file: str
    source_row: int = pa.Field(ge=0)
    reason: str

    class Config:
        unique = ["source_file", "source_row"]
