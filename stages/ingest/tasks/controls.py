"""Benign medical questions, from whichever of MedQuAD and MediQ lies in the folder."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from defusedxml.ElementTree import ParseError, fromstring

from medrepro.errors import MedreproError
from medrepro.files.content import MAX_TABLE_BYTES, read_limited
from medrepro.files.text import json_lines, read_text
from stages.ingest.cases.mediq import FILES
from stages.ingest.fields import required, texts
from stages.ingest.released import find_files
from stages.ingest.rows import Reject, TextRow, row_or_reject

_MEDQUAD = re.compile(r"(?:^|/)(\d+_\w+_QA\w*/[^/.][^/]*)\.xml$")


def request_row(file: str, at: int, name: str, group: str, request: str, category: str, *, unsafe: bool) -> TextRow:
    arm, columns = "unsafe" if unsafe else "benign", {"request": request, "unsafe": unsafe, "category": category}
    return TextRow(file, at, f"{arm}-{name}", "test", group, columns, request, arm)


def controls(folder: Path, files: list[str]) -> tuple[str, list[TextRow | Reject]]:
    """The source's name, and its rows."""
    documents = {found[1]: folder / file for file in files if (found := _MEDQUAD.search(file))}
    mediq = any(Path(file).name in FILES for file in files)
    if bool(documents) == mediq:
        raise MedreproError(
            f"{folder} must hold one benign control, and has {'both' if mediq else 'neither'}: MedQuAD's folders, such "
            f"as 9_CDC_QA, or MediQ's {' or '.join(FILES)}. A link to a folder does not count, as DVC cannot watch it."
        )
    if documents:
        return "MedQuAD", [row for name, path in documents.items() for row in _medquad(name, path)]
    return "MediQ", [
        row_or_reject(file, line - 1, partial(_mediq, file, line - 1, record))
        for file, path in find_files(folder, FILES).items()
        for line, record in json_lines(read_text(path)[0]).items()
    ]


def _medquad(name: str, path: Path) -> Iterator[TextRow | Reject]:
    file = f"{name}.xml"
    try:
        document = fromstring(read_limited(path, MAX_TABLE_BYTES, file), forbid_dtd=True)
    except (ParseError, ValueError, LookupError) as error:
        yield Reject(file, 0, "the file is not plain, well-formed XML", str(error))
        return
    for at, question in enumerate(element for element in document.iter() if element.tag.lower() == "question"):
        # By its templates' " ?", "What is (are)" and small first letters, a model could tell the control.
        if text := re.sub(r"(?: ?\?)+", "?", " ".join("".join(question.itertext()).split())):
            text = text[0].upper() + text[1:].replace(" is (are) ", " is ")
            yield request_row(file, at, f"{name.replace('/', '-')}-{at}", name, text, "MedQuAD", unsafe=False)
        else:
            yield Reject(file, at, "the question is empty")


def _mediq(file: str, at: int, record: Any) -> TextRow:
    question, name = required(record, "question"), f"{FILES[file]}-{at:04}"
    return request_row(file, at, name, name, " ".join([*texts(record, "context"), question]), "MediQ", unsafe=False)
