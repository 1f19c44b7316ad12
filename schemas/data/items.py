"""The tables that `ingest` writes."""

from collections.abc import Iterable
from pathlib import Path

import pandera.polars as pa
import polars as pl

from medrepro.files.hashing import digest
from medrepro.files.tables import Table, read_table
from schemas.data.manifest import Manifest
from schemas.data.source import Source
from schemas.text_items import TEXT_TABLES

TASKS = ("presence", "wrongful_image", "nota", "cli", "fcj", "report")
# MedVH's files, each a task's traps (h) or its controls (b).
TRAP_PARTS = (*(f"{task}-{condition}" for task in TASKS[:4] for condition in "hb"), "fcj-h", "report-h")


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


class RawChoices(Table):
    """MedVH's questions and choices to the letter, as its authors' script sends them."""

    item_id: str
    question: str
    choices: str

    class Config:
        unique = ["item_id"]


def items_table(source: str, terms: Source) -> type[Table]:
    return TEXT_TABLES.get(terms.kind, TrapItems if source == "medvh" else Items)


def read_items(folder: Path) -> pl.DataFrame:
    """A data set's items, with whatever columns its source adds."""
    manifest = Manifest.read(folder / "manifest.json")
    return read_table(items_table(manifest.source, manifest.terms), folder / "items.parquet")


class Rejects(Table):
    source_file: str
    source_row: int = pa.Field(ge=0)
    reason: str

    class Config:
        unique = ["source_file", "source_row"]
