"""What is known of a source before it is read."""

from pathlib import Path
from typing import Literal

from pydantic import Field
from ruamel.yaml import YAML

from medrepro.files.config import Config

# Beside the readers, so that a new source is one folder's work, and makes no model stage stale.
_SOURCES = Path(__file__).parents[2] / "stages/ingest/sources"

Access = Literal["open", "terms", "credentialed"]


class Source(Config):
    """A source's terms and pins, from its manifest."""

    title: str
    licence: str
    access: Access
    redistributable: bool = False
    citation: str
    note: str
    kind: str = "questions"  # on images, or else a key of TEXT_TABLES
    takes_path: bool = True
    hub_id: str | None = None
    revision: str | None = None
    urls: dict[str, str] = Field(default_factory=dict)  # of downloads that are not on the hub, by their local name
    rows: dict[str, int] = Field(default_factory=dict)  # of the download, by split
    checksums: dict[str, str] = Field(default_factory=dict)

    @staticmethod
    def names() -> list[str]:
        return sorted(path.stem for path in _SOURCES.glob("*.yaml"))

    @classmethod
    def named(cls, name: str) -> "Source":
        return cls.model_validate(YAML(typ="safe").load(_SOURCES / f"{name}.yaml"))
