"""References from a gold_cot.jsonl, the file that ClinHallu's authors released."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from medrepro.errors import MedreproError
from medrepro.files.config import problems
from medrepro.files.tables import read_table
from medrepro.pipeline import paths
from medrepro.pipeline.cases import Case
from schemas.data import Positions
from stages.stagewise.tracing import Trace, assemble


class _Fields(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)  # unknown fields are ignored


class _Stage(_Fields):
    text: str


class _Reasoning(_Stage):
    answer: str


class _Cot(_Fields):
    visual_recognition: _Stage
    knowledge_recall: _Stage
    reasoning: _Reasoning


class _Meta(_Fields):
    is_correct: bool | None = None


class AuthorsLine(_Fields):
    """What every line of the authors' files has."""

    question: str
    source_id: str | None = None
    original_index: int | None = None

    @property
    def authors_id(self) -> str:
        return f"source_id {self.source_id}" if self.source_id else f"original_index {self.original_index}"


L = TypeVar("L", bound=AuthorsLine)


class _Line(AuthorsLine):
    answer: str
    options: list[str] | None = None
    answer_letter: str | None = None
    split: str | None = None
    gold_cot: _Cot
    gold_cot_meta: _Meta = _Meta()
    cot_valid: bool = True


class Gold(NamedTuple):
    trace: Trace
    verdict: bool | None  # of the file's own filter
    wording: dict[str, object]  # for `Wordings`


def import_gold(path: Path, dataset: str, cases: Mapping[str, Case], split: str, key: str) -> dict[str, Gold]:
    unsampled = read_table(Positions, paths.DATA / dataset / "unsampled.parquet").iter_rows(named=True)
    rows = {row["item_id"]: row["hub_row"] for row in [*map(vars, cases.values()), *unsampled] if row["split"] == split}
    by_hub_row = {hub_row: item_id for item_id, hub_row in rows.items() if hub_row is not None}
    found = {}
    seen: dict[str, int] = {}
    for number, line in json_lines(path, _Line):
        where = f"{path}, line {number}"
        if line.split not in (None, split):
            raise MedreproError(f"{where}: its split is '{line.split}', and {key}.split is '{split}'.")
        item_id = line.source_id or by_hub_row.get(line.original_index)
        if item_id is None or item_id not in rows:
            raise MedreproError(
                f"{where}: no {split} item of {dataset} has the {line.authors_id}. "
                "Is this the right file, and is that row not in the data set's rejects.parquet?"
            )
        if seen.setdefault(item_id, number) != number:
            raise MedreproError(f"{where}: line {seen[item_id]} is already the reference for item {item_id}.")
        if item_id in cases:
            _require_same(where, line, cases[item_id])
            wording = line.model_dump(include={"question", "answer"}) | {"options": line.options or []}
            names = {"item_id": item_id, "authors_id": line.authors_id}
            found[item_id] = Gold(_trace(line), line.gold_cot_meta.is_correct, wording | names)
    if not seen:
        raise MedreproError(f"{path} holds no references.")
    return found


def json_lines(path: Path, kind: type[L]) -> Iterator[tuple[int, L]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise MedreproError(f"{path} is not UTF-8, which JSON Lines must be: {error}.") from error
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            if line.strip():
                yield number, kind.model_validate_json(line)
        except ValidationError as error:
            raise MedreproError(f"{path}, line {number}: {'; '.join(problems(error))}.") from error


def _require_same(where: str, line: _Line, case: Case) -> None:
    """Check that a line has its item's question and answer. Many items share a question."""
    pairs = {"question": (line.question, case.question.text), "answer": (line.answer, case.question.truth)}
    for name, (theirs, ours) in pairs.items():
        if name == "answer" and line.answer_letter and case.question.options:
            theirs, ours = line.answer_letter, case.question.answer
        if re.findall(r"\w+", theirs.casefold()) != re.findall(r"\w+", ours.casefold()):
            raise MedreproError(f"{where}: its {name} differs from that of item {case.item_id}, which it points at.")


def _trace(line: _Line) -> Trace:
    cot = line.gold_cot
    stages = {
        "visual": cot.visual_recognition.text,
        "knowledge": cot.knowledge_recall.text,
        "reasoning": cot.reasoning.text,
    }
    trace = assemble({}, stages, cot.reasoning.answer)
    return trace if line.cot_valid else replace(trace, status="unreadable")
