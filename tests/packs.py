"""Packs of invented studies, and edits of them that keep the manifest's hashes right."""

import hashlib
import io
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_STORED, ZipFile

import polars as pl
import pytest
from PIL import Image

from medrepro.cli import pack, replay
from tests.study import ROOT


@contextmanager
def in_process():
    """A study that ran without DVC has no lock file, so it passes for up to date. The environment is put back."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pack, "stale_stages", lambda *_: {})
        for name in ("HF_HUB_OFFLINE", "CUDA_VISIBLE_DEVICES"):
            patch.setenv(name, os.environ.get(name, ""))
        yield patch


def packed(file, *options):
    with in_process():
        pack.run(str(file), *options)
    return file


def replayed(*arguments):
    """None, or why the pack is not confirmed. No model can be loaded, and the slow report is left out."""
    with in_process() as patch:
        patch.setattr("medrepro.pipeline.calling.load_engine", lambda _: pytest.fail("a model was loaded"))
        patch.setattr("stages.render.run", lambda: None)
        try:
            replay.run(*map(str, arguments))
        except SystemExit as end:
            return end.code
    return None


def medrepro(*words, cwd, installed=ROOT, **env):
    """As the installed command, which does not search the current folder for itself."""
    start = f"import sys; sys.path.insert(0, {str(installed)!r}); from medrepro.cli import main; main()"
    command = [sys.executable, "-P", "-c", start, *map(str, words)]
    return subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)


def members(file):
    with ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edited(file, target, changes, *, listed=True, method=ZIP_STORED, **manifest):
    """`changes` gives a member's new bytes, a function of its table or its JSON, or None to remove it."""
    content = members(file)
    about = json.loads(content.pop("pack.json"))
    for name, change in changes.items():
        content[name] = _changed(name, content[name], change) if callable(change) else change
    content = {name: data for name, data in content.items() if data is not None}
    if listed:
        about["members"] = {name: hashlib.sha256(data).hexdigest() for name, data in content.items()}
    with ZipFile(target, "w", method) as archive:
        for name, data in ({"pack.json": json.dumps(about | manifest)} | content).items():
            archive.writestr(name, data)
    return target


def _changed(name, data, change):
    if name.endswith(".json"):
        change(values := json.loads(data))
        return json.dumps(values).encode()
    metadata, out = {"medrepro": pl.read_parquet_metadata(io.BytesIO(data))["medrepro"]}, io.BytesIO()
    change(pl.read_parquet(data)).write_parquet(out, metadata=metadata)
    return out.getvalue()


def holding(file, text):
    """The members in whose name, bytes or decoded rows the text stands."""

    def decoded(name, data):
        return name.encode() + data + (str(pl.read_parquet(data).rows()).encode() if data[:4] == b"PAR1" else b"")

    return {name for name, data in members(file).items() if text.encode() in decoded(name, data)}


def write_ward(folder, mark=""):
    """A table of three invented questions. tests/data/pack-1.zip is sealed with these very rows."""
    Path(folder).mkdir()
    lines = ["id,question,answer,image"]
    for number in range(3):
        Image.new("RGB", (4, 4), (number, 7, 7)).save(folder / f"{number}.png")
        lines.append(f"{mark}w{number},{mark}Is finding {number} present?,yes,{number}.png")
    (folder / "ward.csv").write_text("\n".join(lines))
    return folder / "ward.csv"
