"""VQA-RAD: the original release (a JSON file and an image folder), or the hub copy (Parquet shards)."""

from collections.abc import Iterator
from pathlib import Path

from medrepro.errors import MedreproError
from schemas.data import IngestSettings
from stages.ingest.fields import json_rows, text
from stages.ingest.hub_shards import read_questions
from stages.ingest.rows import Found, Reject, Row, image_in

QUESTIONS = "VQA_RAD Dataset Public.json"
IMAGES = "VQA_RAD Image Folder"
_FIELDS = ("qid", "phrase_type", "image_name", "question", "answer")
_SLICES = {"organ": "image_organ", "answer_type": "answer_type", "question_type": "question_type"}
_SPLITS = {"freeform": "train", "para": "train", "test_freeform": "test", "test_para": "test"}


def read(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    if folder and (folder / QUESTIONS).is_file():
        return _read_release(folder)
    if folder and not any(folder.glob("data/*.parquet")):
        raise MedreproError(
            f"{folder} holds neither '{QUESTIONS}' (the original release) nor data/*.parquet (the hub copy)."
        )
    return read_questions(settings, folder)


def _read_release(folder: Path) -> Iterator[Found]:
    records = json_rows(folder / QUESTIONS)
    if not (folder / IMAGES).is_dir():
        raise MedreproError(f"{folder} has no '{IMAGES}'. Copy it from the release.")

    values = [{field: " ".join(text(record, field).split()) for field in _FIELDS} for record in records]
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
                labels={column: text(records[at], field).lower() for column, field in _SLICES.items()},
            )
