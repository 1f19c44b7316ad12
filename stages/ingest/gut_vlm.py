"""Gut-VLM: twelve questions on each of 1,816 endoscopy images from Kvasir."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.downloads import cache_folder, fetch
from medrepro.files.folders import files_under, is_sound_archive
from medrepro.files.hashing import file_digest
from medrepro.files.text import read_json
from schemas.data import IngestSettings, Source
from stages.ingest.fields import clean, text
from stages.ingest.hub_shards import check_counts
from stages.ingest.named_images import NamedImages
from stages.ingest.rows import Found, Note, Reject, Row

FILES = {"train": "VQA_fromat_trainset_only.json", "test": "VQA_format_testset_only.json"}  # sic
_FRAME_NUMBER = re.compile(r"_\d{8}$")  # after the uuid of what is probably one video


def read(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    source, counts = settings.terms, {}
    folder = folder or _download(source)
    files, images = _annotations(folder), NamedImages(folder)
    for split, path in files.items():
        if file_digest(path) != source.checksums[path.name]:
            yield Note(f"{path.name} differs from the published file.")
        rows = list(_rows(path, split, images))
        counts[split] = len(rows)
        yield from rows
    yield from check_counts(settings, counts)


def _download(source: Source) -> Path:
    def is_sound(name: str, path: Path) -> bool:
        return file_digest(path) == source.checksums[name] if name in source.checksums else is_sound_archive(path)

    folder = cache_folder(f"gut-vlm-{source.revision}")
    for name, url in source.urls.items():
        if name in source.checksums and (folder / name).exists() and not is_sound(name, folder / name):
            (folder / name).unlink()
        fetch(url, folder / name, partial(is_sound, name))
    return folder


def _annotations(folder: Path) -> dict[str, Path]:
    paths = [folder / name for name in files_under(folder) if name.endswith(".json")]
    found = {split: [path for path in paths if path.name == name] for split, name in FILES.items()}
    if not any(found.values()):
        raise MedreproError(f"{folder} holds neither {' nor '.join(FILES.values())}. Put them beside the images.")
    for split, copies in found.items():
        if len(set(map(file_digest, copies))) > 1:
            raise MedreproError(f"{folder} holds different files named {FILES[split]}. Keep one.")
    return {split: copies[0] for split, copies in found.items() if copies}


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
        image, video = images.image(name), _FRAME_NUMBER.sub("", stem)
        for number, record in enumerate(records, start=1):
            question, answer = text(record, "question"), text(record, "answer")
            yield Row(path.name, at, f"{stem}-q{number:02}", split, question, answer, [image], case=video)
            at += 1
