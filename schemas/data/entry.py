"""A data set's entry in params.yaml, and the settings that `ingest` gets from it."""

from operator import not_
from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator

from medrepro.files.config import Config
from schemas.data.source import Access, Source

IMAGE_SOURCES = ("Medical-Diff-VQA", "MIMIC-CXR-JPG", "PMC-VQA", "RAD-VQA", "SLAKE")


class Columns(Config):
    """A table's own headings for our columns. Images and options may be spread over several."""

    question: str = "question"
    answer: str = "answer"
    image: str | list[str] | None = None
    options: str | list[str] | None = None
    id: str | None = None
    split: str | None = None
    group: str | None = None


class TextColumns(Config):
    """MedFact's headings for our columns, and what its labels mean. Nothing here is guessed."""

    text: str
    label: str
    error_values: list[str | int | bool] = Field(min_length=1)
    correct_values: list[str | int | bool] = Field(default_factory=list)
    id: str | None = None
    split: str | None = None
    span: str | None = None
    correction: str | None = None
    error_type: str | None = None
    specialty: str | None = None
    style: str | None = None
    difficulty: str | None = None

    @property
    def headings(self) -> dict[str, str]:
        return {role: heading for role, heading in self if isinstance(heading, str)}


class _Selection(Config):
    source: str
    limit: int | None = Field(default=None, ge=1)
    max_rejected: float = Field(default=0.05, ge=0, le=1)
    slices: list[str] = Field(default_factory=list, exclude_if=not_)
    # medvh
    tasks: list[str] | None = Field(default=None, min_length=1)
    # table and medfact
    columns: Columns | TextColumns | None = None
    sheet: str | None = None
    encoding: str | None = None
    licence: str | None = Field(default=None, min_length=1)
    access: Access | None = None
    redistributable: bool | None = None
    citation: str | None = None

    @field_validator("columns", mode="before")
    @classmethod
    def _of_its_source(cls, value: Any, info: ValidationInfo) -> Any:
        """Or a fault would be named once for each kind of map."""
        kind = TextColumns if info.data.get("source") == "medfact" else Columns
        return None if value is None else kind.model_validate(value)

    @property
    def terms(self) -> Source:
        """The source's manifest. Only a user's own file can state its terms."""
        stated = self.model_dump(include=set(_TERMS), exclude_none=True) if self.source in ONE_FILE else {}
        return Source.named(self.source).model_copy(update=stated)


_TERMS = ("licence", "access", "redistributable", "citation")
ONE_FILE = ("table", "medfact")  # the sources whose `path` is a file
KEYS_OF = {"medvh": ("tasks", "image_roots"), **dict.fromkeys(ONE_FILE, ("columns", "sheet", "encoding", *_TERMS))}


class DatasetEntry(_Selection):
    path: str | None = Field(default=None, min_length=1)
    accept: str | None = None
    image_roots: dict[str, Annotated[str, Field(min_length=1)]] | None = None


class IngestSettings(_Selection):
    seed: int
    local: bool
    # Only protocols that need no image read it.
    images_optional: bool = Field(default=False, exclude_if=lambda value: not value)
    table: str | None = None  # the file's name in the linked folder
    image_roots: dict[str, str] = Field(default_factory=dict)  # a hash of each root's path, to notice a change
