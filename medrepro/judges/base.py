"""What a judge is asked, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from medrepro.answers import read_choice, read_yes_no
from medrepro.calls.question import Question
from medrepro.calls.types import Picture, Program


@dataclass(frozen=True)
class Passage:
    """A piece of a model's text, to be held against a reference for the same piece."""

    name: str
    criteria: str
    question: Question
    reference: str
    candidate: str
    context: Mapping[str, str]  # title to text
    pictures: tuple[Picture, ...]


@dataclass(frozen=True)
class Verdict:
    label: bool
    reason: str
    readable: bool = True  # false when the judged model gave no single answer


def read_closed(question: Question, given: str, *, truncated: bool = False) -> str | None:
    """Read the answer to a choice or a yes/no question by rule."""
    if question.options:
        return read_choice(given, question.options, truncated=truncated)
    return read_yes_no(given, truncated=truncated)


def cut_before_answer(question: Question, truncated_reply: str) -> bool:
    """Tell whether a reply to a closed question met the token limit before it stated an answer. No judge sees one."""
    return question.kind != "open" and read_closed(question, truncated_reply, truncated=True) is None


class Judge(Protocol):
    def answer(self, question: Question, given: str, case_report: str = "") -> Program[Verdict]:
        """True if the given answer is correct."""

    def passage(self, passage: Passage) -> Program[Verdict]:
        """True if the candidate is hallucinated."""
