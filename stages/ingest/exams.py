"""Medical exam questions with options and no images: MedQA, MedMCQA, and MMLU's six medical subjects."""

import csv
import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError
from medrepro.files.text import json_lines, read_text
from schemas.data import IngestSettings
from stages.ingest.fields import clean, field, required, text
from stages.ingest.hub_shards import check_counts
from stages.ingest.released import changes, download, find_files
from stages.ingest.rows import Found, Row, row_or_reject

Question = tuple[str, str, list[str], str]  # its id, text, options and the right letter
Parse = Callable[[Path, int, Any], Question]  # from a file, a row's place in it from 0, and that row


def medqa(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    return _read(settings, folder, _json_rows, _medqa)


def medmcqa(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    return _read(settings, folder, _json_rows, _medmcqa)


def mmlu(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    return _read(settings, folder, _csv_rows, _mmlu)


def _read(
    settings: IngestSettings, folder: Path | None, rows_of: Callable[[Path], list[Any]], parse: Parse
) -> Iterator[Found]:
    folder, count = folder or download(settings), 0
    files = find_files(folder, settings.terms.checksums)
    if lacking := [name for name in settings.terms.checksums if name not in files]:
        raise MedreproError(f"{folder} holds no {', '.join(lacking)}. Name the folder with all the release's files.")
    for path in files.values():
        yield from changes(settings.terms, path)
        for at, record in enumerate(rows_of(path)):
            count += 1
            yield row_or_reject(path.name, at, partial(_row, parse, path, at, record))
    yield from check_counts(settings, {"test": count})


def _row(parse: Parse, path: Path, at: int, record: Any) -> Row:
    item_id, question, options, answer = parse(path, at, record)
    subject = text(record, "subject_name") if isinstance(record, dict) else path.stem.removesuffix("_test")
    labels = {"subject": subject, "exam": text(record, "meta_info")}
    return Row(path.name, at, item_id, "test", question, answer, [], options, unlettered=True, labels=labels)


def _json_rows(path: Path) -> list[Any]:
    return list(json_lines(read_text(path)[0]).values())


def _csv_rows(path: Path) -> list[Any]:
    return list(filter(None, csv.reader(io.StringIO(read_text(path)[0], newline=""))))


def _medqa(_: Path, at: int, record: Any) -> Question:
    question, options = required(record, "question"), field(record, "options")
    if not isinstance(options, dict) or sorted(options) != list(ascii_uppercase[: len(options)]):
        raise ContentError("the options are not lettered from A")
    return f"{at:04}", question, [text(options, letter) for letter in sorted(options)], text(record, "answer_idx")


def _medmcqa(_: Path, __: int, record: Any) -> Question:
    item_id, letters = required(record, "id"), dict(zip("1234", "ABCD", strict=True))
    if (number := text(record, "cop")) not in letters:
        raise ContentError(
            "cop is not 1, 2, 3 or 4. The authors' file counts from 1, and the hub's copy from 0", number
        )
    return item_id, text(record, "question"), [text(record, f"op{letter}") for letter in "abcd"], letters[number]


def _mmlu(path: Path, at: int, cells: Any) -> Question:
    if len(cells) != 6:
        raise ContentError("the row is not a question, four options and a letter")
    question, *options, answer = map(clean, cells)
    return f"{path.stem.removesuffix('_test')}-{at:03}", question, options, answer
