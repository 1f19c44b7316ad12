"""What is known of a source before it is read."""

from functools import cache
from typing import Any, Literal

from pydantic import Field

from medrepro.files.config import Config
from medrepro.files.resources import ROOT

# Not a `resource`: only `ingest` depends on a manifest, and only on that of its own source.
MANIFESTS = "stages/ingest/sources"
_SOURCES = ROOT / MANIFESTS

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
        return cls.model_validate({key: value for key, value in _manifest(name).items() if key in cls.model_fields})

    @staticmethod
    def reader_of(name: str) -> str:
        """Return the function that reads a source, as `module:function`. It is no part of a data set's terms."""
        return str(_manifest(name)["reader"])

    @staticmethod
    def most_images_of(name: str) -> int:
        """Return the most images that an item of a source has."""
        return int(_manifest(name).get("most_images", 0))

    @staticmethod
    def slices_of(name: str) -> list[str]:
        """List the columns that a source offers to slice by."""
        return [*_manifest(name).get("slices", []), *(["kind"] if Source.named(name).kind == "questions" else [])]


@cache
def _manifest(name: str) -> dict[str, Any]:
    from ruamel.yaml import YAML  # slow to import, and most stages read no manifest

    return dict(YAML(typ="safe").load(_SOURCES / f"{name}.yaml"))
