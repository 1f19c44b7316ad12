"""What a source's reader yields: each source row as a candidate item or a reject, and notes on the whole."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from medrepro.files.content import ContentError
from medrepro.files.folders import read_image_inside
from medrepro.files.tables import Table
from schemas.data import IngestSettings


@dataclass(frozen=True, slots=True)
class ImageFile:
    name: str  # unique within the source, and fit for an artifact
    read: Callable[[], bytes]  # or raises ContentError


@dataclass(frozen=True, slots=True)
class Trap:
    """The columns that `TrapItems` adds."""

    task: str
    condition: str
    pair: str
    flags: list[str]
    suggested: str | None = None
    labels: list[str] | None = None
    source_image: str | None = None


@dataclass(frozen=True, slots=True)
class Row:
    source_file: str
    source_row: int
    item_id: str
    split: str
    question: str
    answer: str
    images: list[ImageFile]
    options: list[str] | None = None
    hub_row: int | None = None
    unlettered: bool = False  # the reader has taken the source's own letters off the options
    case: str | None = None  # a patient or a video, whose rows are not independent
    trap: Trap | None = None
    doubts: Sequence[str] = ()  # what its reader may have misread, for the data card; each quotes no cell
    labels: Mapping[str, str] = field(default_factory=dict)  # its values in the columns that it can be sliced by


@dataclass(frozen=True, slots=True)
class TextRow:
    """A row of a source that holds no images. Its reader has checked what it holds."""

    source_file: str
    source_row: int
    item_id: str
    split: str
    group: str
    columns: Mapping[str, Any]  # those that its kind's table adds
    asks: str  # two rows that have the same are duplicates
    truth: str  # counted on the data card, so one of a few words of our own

    @property
    def labels(self) -> Mapping[str, str]:
        return {"answer": self.truth}


@dataclass(frozen=True, slots=True)
class Reject:
    source_file: str
    source_row: int
    cause: str  # quotes nothing from the row
    detail: str = ""
    by_protocol: bool = False  # dropped by the benchmark's own rule, so no sign of a damaged source

    @property
    def reason(self) -> str:
        return str(ContentError(self.cause, self.detail))


@dataclass(frozen=True)
class Note:
    text: str  # for the screen and the report, so it quotes nothing from a row


@dataclass(frozen=True)
class Beside:
    """A corpus or a database, which is kept whole whatever the sample. The items name it by its hash."""

    table: type[Table]
    rows: list[dict[str, Any]]


Found = Row | TextRow | Reject | Note | Beside
R = TypeVar("R")
Reader = Callable[[IngestSettings, Path | None], Iterator[Found]]
"""Given the data set's settings, and the user's folder if there is one."""


def row_or_reject(source_file: str, source_row: int, build: Callable[[], R]) -> R | Reject:
    try:
        return build()
    except ContentError as error:
        return Reject(source_file, source_row, error.cause, error.detail)


def image_in(folder: Path, name: str, label: str = "") -> ImageFile:
    """`label` tells the folders of one source apart."""
    return ImageFile(label + name, partial(read_image_inside, folder, name))
