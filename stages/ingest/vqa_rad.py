"""VQA-RAD: the original release (a JSON file and an image folder), or the hub copy (Parquet shards)."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.hub import cached, download
from schemas.data import Source
from stages.ingest.hub_shards import read_shards
from stages.ingest.rows import Reject, Row, image_in

QUESTIONS = "VQA_RAD Dataset Public.json"
IMAGES = "VQA_RAD Image Folder"
_FIELDS = ("qid", "phrase_type", "image_name", "question", "answer")
_SPLITS = {"freeform": "train", "para": "train", "test_freeform": "test", "test_para": "test"}


def read(source: Source, folder: Path | None) -> Iterator[Row | Reject]:
    if folder is None:
        assert source.hub_id
        shards = (source.hub_id, "dataset", source.revision, ["data/*.parquet"])
        return read_shards(source, cached(*shards) or download(*shards))
    if (folder / QUESTIONS).is_file():
        return _read_release(folder)
    if any(folder.glob("data/*.parquet")):
        return read_shards(source, folder)
    raise MedreproError(
        f"{folder} holds neither '{QUESTIONS}' (the original release) nor data/*.parquet (the hub copy)."
    )


def _read_release(folder: Path) -> Iterator[Row | Reject]:
    try:
        # Some ids and answers are numbers. A copy that went through a data frame has 4.0 for 4.
        records = json.loads(
            (folder / QUESTIONS).read_bytes(), parse_int=str, parse_float=lambda x: x.removesuffix(".0")
        )
    except (ValueError, RecursionError) as error:
        raise MedreproError(f"{folder / QUESTIONS} is not valid JSON: {error}.") from error
    if not isinstance(records, list):
        raise MedreproError(f"{folder / QUESTIONS} must hold an array of rows.")
    if not (folder / IMAGES).is_dir():
        raise MedreproError(f"{folder} has no '{IMAGES}'. Copy it from the release.")

    values = [{field: _text(record, field) for field in _FIELDS} for record in records]
    tests = [at for at, row in enumerate(values) if _SPLITS.get(row["phrase_type"].lower()) == "test"]
    # The hub copy holds the test rows in the order of their numbers sorted as text: 0, 1, 10, 100...
    hub_rows = {tests[number]: hub_row for hub_row, number in enumerate(sorted(range(len(tests)), key=str))}
    for at, row in enumerate(values):
        if lacking := [field for field in _FIELDS if not row[field]]:
            yield Reject(QUESTIONS, at, f"no text under {', '.join(lacking)}")
        elif not (split := _SPLITS.get(row["phrase_type"].lower())):
            yield Reject(QUESTIONS, at, f"phrase_type, which gives the split, is none of {', '.join(_SPLITS)}")
        else:
            yield Row(
                source_file=QUESTIONS,
                source_row=at,
                item_id=f"qid-{row['qid']:0>4}",
                split=split,
                question=row["question"],
                answer=row["answer"],
                images=[image_in(folder, f"{IMAGES}/{row['image_name']}")],
                hub_row=hub_rows.get(at),
            )


def _text(record: Any, field: str) -> str:
    value = record.get(field) if isinstance(record, dict) else None
    return " ".join(value.encode(errors="replace").decode().split()) if isinstance(value, str) else ""
