"""What a judge is asked, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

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


class Judge(Protocol):
    def answer(self, question: Question, given: str, case_report: str = "") -> Program[Verdict]:
        """True if the given answer is correct."""

    def passage(self, passage: Passage) -> Program[Verdict]:
        """True if the candidate is hallucinated."""
