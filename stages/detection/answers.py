"""The replies that `sample` hands on, and the detectors' inputs that are read from them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from medrepro.calls.question import Question
from medrepro.files.tables import read_table
from schemas.detection import Answers, Selection


def step_name(branch: str, sample: int) -> str:
    """Name a call in the record of an item's calls."""
    return f"{branch}-{sample:02}"


@dataclass(frozen=True, kw_only=True)
class Answer:
    key: str
    text: str | None = None  # None if the call failed
    truncated: bool = False
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    logprobs: list[float] | None = None
    entropies: list[float] | None = None


Branches = dict[str, list[Answer]]


def inputs(question: Question, branches: Branches) -> dict[str, Any]:
    """Gather an item's inputs that need no further model. They are copies, so a detector may change them."""
    (answer,) = branches["answer"]
    return {
        "question": question.text,
        "options": dict(question.options),
        "text": answer.text,
        "logprobs": list(answer.logprobs or []),
        "entropies": list(answer.entropies or []),
        "samples": [sample.text for sample in branches["clean"]],
        "sample_logprobs": [list(sample.logprobs or []) for sample in branches["clean"]],
        "distorted_logprobs": [list(sample.logprobs or []) for sample in branches["distorted"]],
    }


def replies(branches: Branches, wanted: Iterable[str]) -> list[Answer]:
    return [answer for branch in wanted for answer in branches[branch]]


def read_answers(folder: Path) -> dict[str, Branches]:
    found: dict[str, Branches] = defaultdict(lambda: defaultdict(list))
    for row in read_table(Answers, folder / "answers.parquet").drop("sample").iter_rows(named=True):
        found[row.pop("item_id")][row.pop("branch")].append(Answer(**row))
    return dict(found)


def read_selection(folder: Path) -> dict[str, str]:
    return dict(read_table(Selection, folder / "selection.parquet").iter_rows())
