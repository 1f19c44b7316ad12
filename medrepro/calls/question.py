"""A question with its true answer, as prompts and judges take it."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Question:
    text: str
    kind: str  # choice, yes_no or open
    options: Mapping[str, str]  # letter to text
    answer: str  # the letter, when there are options

    @property
    def truth(self) -> str:
        return f"{self.answer}. {self.options[self.answer]}" if self.options else self.answer
