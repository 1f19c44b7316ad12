"""An NLI model as the judge, for CPUs. It never sees the image, so it measures disagreement with the reference."""

import json

from medrepro.calls.question import Question
from medrepro.calls.types import Decoding, Message, Program, Request
from medrepro.judges.base import Passage, Verdict, read_closed
from medrepro.judges.matching import sentences


def probabilities(premise: str, hypothesis: str) -> Program[dict[str, float]]:
    """By label: entailment, contradiction and, in most models, neutral."""
    reply = yield Request((Message("user", (premise, hypothesis)),), Decoding(0.0, 1.0, 1), "judge")
    return dict(json.loads(reply.text))


def relation(premise: str, hypothesis: str) -> Program[str]:
    """The most probable label."""
    scores = yield from probabilities(premise, hypothesis)
    return max(scores, key=scores.__getitem__)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")


def as_statement(answer: str) -> str:
    return f"The answer is {_plain(answer)}."


class NliJudge:
    """The rule `contradiction`: an open answer must entail the true one, and a passage must not contradict."""

    def answer(self, question: Question, given: str, case_report: str = "") -> Program[Verdict]:
        if question.kind != "open":
            read = read_closed(question, given)
            if read is None:
                return Verdict(False, "no single answer", readable=False)
            return Verdict(read.casefold() == question.answer.casefold(), f"read as {read}")
        if _plain(given) == _plain(question.answer):
            return Verdict(True, "the same words")
        return (yield from self.open_answer(question, given))

    def open_answer(self, question: Question, given: str) -> Program[Verdict]:
        # Without the question: given "Solid or cystic?", a small model finds that either answer entails the other.
        found = yield from relation(as_statement(given), as_statement(question.answer))
        return Verdict(found == "entailment", found)

    def passage(self, passage: Passage) -> Program[Verdict]:
        for sentence in sentences(passage.candidate):
            if (yield from relation(passage.reference, sentence)) == "contradiction":
                return Verdict(True, f"contradicts the reference: {sentence}")
        return Verdict(False, "no sentence contradicts the reference")
