"""What `ingest` says of the items that it wrote."""

from typing import Literal

from pydantic import Field

from medrepro.files.config import Config
from schemas.data.source import Source


class Part(Config):
    """The items of one split, or of one of MedVH's files."""

    items: int
    groups: int
    duplicates: int  # items that repeat what an earlier one asks
    conflicts: int  # those of them with another answer
    yes_no: dict[str, int] = Field(default_factory=dict)
    letters: dict[str, int] = Field(default_factory=dict)  # the gold option's
    gold_last: int = 0
    gold_second_last: int = 0
    open: int = 0
    open_distinct: int = 0
    open_commonest: list[int] = Field(default_factory=list)
    open_quoted: list[str] = Field(default_factory=list)  # those answers, if the data is redistributable
    flags: dict[str, int] = Field(default_factory=dict)
    truths: dict[str, int] = Field(default_factory=dict)  # of text items


class Card(Config):
    """What a reader should know of the items before trusting a number. It describes the sample, if there is one."""

    parts: dict[str, Part]
    test_images: int = 0
    test_images_in_train: int = 0
    test_groups_in_train: int = 0
    rejects: dict[str, int]  # by cause
    notes: list[str]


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
    card: Card | None = None
