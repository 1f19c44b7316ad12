"""What `sample` hands on, and which of it each detector needs."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from medrepro.files.tables import read_table
from schemas.detection import DISCRETE, Answers, Selection

ANSWER_STEP = "answer-00"  # in the record of calls, where a step is a branch and a sample number

# The replies that each detector reads. The greedy answer is what is scored, so it is in every detector's cost.
BRANCHES = {
    **dict.fromkeys(["avgprob", "maxprob", "avgent", "maxent", "rextrust"], ("answer",)),
    **dict.fromkeys(["selfcheck", "radflag", "semantic-entropy", DISCRETE], ("answer", "clean")),
    "vase": ("answer", "clean", "distorted"),
}


@dataclass(frozen=True)
class Answer:
    key: str
    text: str | None = None  # None if the call failed
    truncated: bool = False
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    logprobs: list[float] | None = None
    entropies: list[float] | None = None


Branches = dict[str, list[Answer]]


def read_answers(folder: Path) -> dict[str, Branches]:
    found: dict[str, Branches] = defaultdict(lambda: defaultdict(list))
    for row in read_table(Answers, folder / "answers.parquet").drop("sample").iter_rows(named=True):
        found[row.pop("item_id")][row.pop("branch")].append(Answer(**row))
    return dict(found)


def read_selection(folder: Path) -> dict[str, str]:
    return dict(read_table(Selection, folder / "selection.parquet").iter_rows())
