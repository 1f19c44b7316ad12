"""Clinical cases as a database of two tables, with one template question on each case."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from medrepro.files.hashing import seed_from
from medrepro.files.sql import string
from medrepro.pipeline.cases import lettered
from schemas.text_items.cases import facts_of

Row = Mapping[str, Any]

_HINT = "The column `block` holds 'history', 'examination' or 'tests'."
_PER_YEAR = {"year": 1, "month": 12, "week": 52, "day": 365}
_COLUMNS = {
    "cases": {"id": "INTEGER", "age_years": "INTEGER", "diagnosis": "TEXT"},
    "facts": {"case_id": "INTEGER", "block": "TEXT", "label": "TEXT", "value": "TEXT"},
}
_JOIN = "FROM facts JOIN cases ON cases.id = facts.case_id"
# Lookups, counts, means, joins, and fields that no case has.
_TEMPLATES: list[dict[str, str | None]] = [
    {
        "What is the diagnosis of case {id}?": "SELECT diagnosis FROM cases WHERE id = {id}",
        "What is the age in years of the patient of case {id}?": "SELECT age_years FROM cases WHERE id = {id}",
    },
    {
        "How many facts does case {id} have?": "SELECT COUNT(*) FROM facts WHERE case_id = {id}",
        "How many facts of case {id} are in the block '{block}'?": (
            "SELECT COUNT(*) FROM facts WHERE case_id = {id} AND block = '{block}'"
        ),
    },
    {
        "What is the mean age in years of the patients who are at least as old as that of case {id}?": (
            "SELECT AVG(age_years) FROM cases WHERE age_years >= {age}"
        ),
        "What is the mean age in years of the patients of the cases with an id up to and including {id}?": (
            "SELECT AVG(age_years) FROM cases WHERE id <= {id}"
        ),
    },
    {
        "How many facts in all belong to the cases whose diagnosis is exactly {diagnosis}?": (
            f"SELECT COUNT(*) {_JOIN} WHERE diagnosis = {{diagnosis}}"
        ),
        "How many facts in the block '{block}' belong to patients whose age in years is {age}?": (
            f"SELECT COUNT(*) {_JOIN} WHERE block = '{{block}}' AND age_years = {{age}}"
        ),
    },
    dict.fromkeys(
        [
            "What is the total of the bill of case {id}?",
            "What is the bed number of the patient of case {id}?",
            "What is the postcode of the patient of case {id}?",
            "How many parking permits does the doctor of case {id} have?",
        ]
    ),
]


def _numbered(cases: Sequence[Row]) -> dict[str, int]:
    return {item_id: number for number, item_id in enumerate(sorted(case["item_id"] for case in cases), start=1)}


def _age(case: Row) -> int:
    return int(case["age"] // _PER_YEAR[case["age_unit"]])


def _diagnosis(case: Row) -> str:
    return lettered(case["options"])[case["answer"]]


def database(cases: Sequence[Row]) -> Iterator[Row]:
    """Yield the cases as the rows of a `Database` table."""
    ids = _numbered(cases)
    cases = sorted(cases, key=lambda case: ids[case["item_id"]])
    rows: dict[str, Sequence[tuple[object, ...]]] = {
        "cases": [(ids[case["item_id"]], _age(case), _diagnosis(case)) for case in cases],
        "facts": [(ids[case["item_id"]], f.block, f.label, f.value) for case in cases for f in facts_of(case)],
    }
    for table, columns in _COLUMNS.items():
        for at, (name, kind) in enumerate(columns.items()):
            yield {"table": table, "name": name, "type": kind, "values": json.dumps([row[at] for row in rows[table]])}


def questions(cases: Sequence[Row], seed: int) -> Iterator[Row]:
    """Yield a `Queries` row per case. The five kinds take turns, so every fifth question is unanswerable."""
    ids = _numbered(cases)
    for place, case in enumerate(cases):
        draw, templates = seed_from(seed, "question", case["item_id"]), _TEMPLATES[place % len(_TEMPLATES)]
        question, sql = list(templates.items())[draw % len(templates)]
        values = {
            "id": ids[case["item_id"]],
            "age": _age(case),
            "diagnosis": string(_diagnosis(case)),
            "block": case["blocks"][draw // len(templates) % len(case["blocks"])],
        }
        yield {**case, "question": question.format(**values), "sql": sql and sql.format(**values), "hint": _HINT}
