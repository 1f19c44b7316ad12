"""Runs `ingest` on one entry of params.yaml, in the current folder, without the rest of a study."""

import io
import shutil
from dataclasses import dataclass
from types import SimpleNamespace

import polars as pl
from PIL import Image

from medrepro import load_image
from medrepro.pipeline import paths
from medrepro.pipeline.links import make_links
from medrepro.study.datasets import data_links, dataset_faults, ingest_settings
from schemas.data import DatasetEntry, Manifest, Source, read_items
from schemas.protocol import Block
from stages import ingest

OUT = paths.DATA / "set"


@dataclass
class Ingested:
    items: dict  # by id
    rejects: dict  # the reasons, by file name and row
    manifest: Manifest

    def column(self, name):
        return [item[name] for item in self.items.values()]

    def colours(self, item_id):
        return [load_image(OUT / name).getpixel((0, 0)) for name in self.items[item_id]["images"]]

    def shades(self, item_id):
        return [red for red, _, _ in self.colours(item_id)]


def _params(entry, seed=0):
    """The params of a study in which a protocol that needs images reads this entry."""
    datasets, blocks = {"set": DatasetEntry.model_validate(entry)}, {"any": Block(models=[], datasets=["set"])}
    return SimpleNamespace(seed=seed, datasets=datasets, blocks=blocks, downloads={})


def faults(entry):
    return list(dataset_faults(_params(entry)))


def ingested(entry, seed=0, **more):
    params = _params(entry | more, seed)
    make_links(data_links(params))
    for path, settings in ingest_settings(params).items():
        settings.write(path)
    shutil.rmtree(OUT, ignore_errors=True)  # as DVC does
    ingest.run("set")
    rejects = pl.read_parquet(OUT / "rejects.parquet").iter_rows()
    return Ingested(
        {item["item_id"]: item for item in read_items(OUT).iter_rows(named=True)},
        {(file.rpartition("/")[2], row): reason for file, row, reason in rejects},
        Manifest.read(OUT / "manifest.json"),
    )


def repin(monkeypatch, name, **changes):
    """Give a source's manifest a loopback address, or the counts and checksums of invented files."""
    named, changed = Source.named, Source.named(name).model_copy(update=changes)
    monkeypatch.setattr(Source, "named", lambda wanted: changed if wanted == name else named(wanted))
    return changed


def png(shade):
    Image.new("L", (4, 4), shade).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
