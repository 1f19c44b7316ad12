"""A pack: a finished study as one zip. docs/sharing.md describes the format."""

from typing import Annotated, Literal

from pydantic import Field

from medrepro.files.config import Config

FORMAT_VERSION = 2  # it adds the report, the RO-Crate and the members under own/

MANIFEST, PARAMS, NUMBERS = "pack.json", "params.json", "metrics.parquet"
DATA, RUNS, FILES, OWN = "data", "runs", "files", "own"
REPORT, CRATE = "report", "ro-crate-metadata.json"
SEALED = ".sealed"

Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
# clear: the data and the replies are inside. sealed: only the replies, which the data opens. withheld: neither.
Holding = Literal["clear", "sealed", "withheld"]


class PackedData(Config):
    content_hash: Hash
    held: Holding


class Pin(Config):
    """What a model's entry was resolved to, so that a replay needs neither the hub nor its folder."""

    revision: str | None
    pinned: bool
    folder: str | None  # a label, which only tells models with different folders apart
    adapter: str | None  # likewise


class Pack(Config):
    format_version: int
    private: bool  # it holds rows in clear that may not be redistributed
    code: Hash  # of the code and prompts that ran the study
    salt: Hash  # of the params, numbers, items, records, side files and report, in clear
    datasets: dict[str, PackedData]
    models: dict[str, Pin]
    asked: dict[str, Hash]  # the files that a replay needs and the pack leaves out, by their key in the params
    members: dict[str, Hash]  # SHA-256 of each other file in the zip, as stored
