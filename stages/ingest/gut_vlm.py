"""Gut-VLM: twelve questions on each of 1,816 endoscopy images from Kvasir."""

import re
from collections.abc import Iterator
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.text import read_json
from schemas.data import IngestSettings
from stages.ingest.fields import clean, text
from stages.ingest.hub_shards import check_counts
from stages.ingest.named_images import NamedImages
from stages.ingest.released import changes, download, find_files
from stages.ingest.rows import Found, Reject, Row

FILES = {"train": "VQA_fromat_trainset_only.json", "test": "VQA_format_testset_only.json"}  # sic


def video_of(stem: str) -> str:
    """Drop the frame number from an image's name, which leaves the uuid of what is probably one video."""
    return re.sub(r"_\d{8}$", "", stem)


def read(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    folder, counts = folder or download(settings), {}
    files, images = find_files(folder, FILES.values()), NamedImages(folder)
    for split, path in ((split, files[name]) for split, name in FILES.items() if name in files):
        yield from changes(settings.terms, path)
        rows = list(_rows(path, split, images))
        counts[split] = len(rows)
        yield from rows
    yield from check_counts(settings, counts)


def _rows(path: Path, split: str, images: NamedImages) -> Iterator[Row | Reject]:
    if not isinstance(by_image := read_json(path), dict):
        raise MedreproError(f"{path} must hold an object that lists each image's name once.")
    at = 0
    for name, records in by_image.items():
        stem = clean(name).rpartition(".")[0]
        if not isinstance(records, list):
            yield Reject(path.name, at, "an image has no list of questions", name)
            at += 1
            continue
        image, video = images.image(name), video_of(stem)
        for number, record in enumerate(records, start=1):
            question, answer = text(record, "question"), text(record, "answer")
            labels = {"question": f"q{number:02}"}
            yield Row(
                path.name, at, f"{stem}-q{number:02}", split, question, answer, [image], case=video, labels=labels
            )
            at += 1
