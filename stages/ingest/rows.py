"""What a source's reader yields: each source row, as a candidate item or a reject."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from medrepro.errors import MedreproError
from schemas.data import Source


@dataclass(frozen=True)
class ImageFile:
    name: str  # unique within the source, and fit for an artifact
    read: Callable[[], bytes]


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Reject:
    source_file: str
    source_row: int
    reason: str


Reader = Callable[[Source, Path | None], Iterator[Row | Reject]]
"""Given the source's manifest, and the user's folder if there is one."""


def image_in(folder: Path, name: str) -> ImageFile:
    def read() -> bytes:
        try:
            path = (folder / name).resolve()
            if not path.is_relative_to(folder.resolve()):  # DVC would not see it change, either
                raise MedreproError(f"the image {name} lies outside the data set's folder")
            return path.read_bytes()
        except (OSError, ValueError) as error:
            raise MedreproError(f"cannot read the image {name}: {getattr(error, 'strerror', error)}") from error

    return ImageFile(name, read)
