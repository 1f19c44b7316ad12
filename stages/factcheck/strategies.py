"""The strategies in which one voice speaks. Those with several are in panels.py."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from medrepro.answers.reasoning import opening_mark, without_marks
from medrepro.calls.types import Decoding, Program, Reply
from medrepro.files.hashing import digest
from stages.factcheck.checker import Checker, followed_by, prompt
from stages.factcheck.texts import Text, Verdict, vote

_ANSWER = re.compile(r'(?:```(?:json)?\s{0,20})?\{[^{}]{0,2000}?"has_error"')


@dataclass(frozen=True)
class Example:
    """A text of the pool, with the model's own right answer."""

    item_id: str
    text: Text
    answer: str


def zero_shot(checker: Checker) -> Program[Verdict]:
    return checker.verdict(checker.for_verdict(checker.render("zero_shot"), reasons=False))


def cot(checker: Checker) -> Program[Verdict]:
    return checker.verdict(checker.for_verdict(checker.render("cot")))


def rag(checker: Checker, passages: Sequence[str]) -> Program[Verdict]:
    before = checker.render("rag", passages=passages) if passages else ""
    return checker.verdict(checker.for_verdict(checker.render("zero_shot"), reasons=False, before=before))


def medprompt(checker: Checker, examples: Sequence[Example], seed: int) -> Program[Verdict]:
    votes = []
    for sample in range(checker.steps.votes):
        salt = digest(seed, checker.text.body, sample)
        order = sorted((digest(salt, example.item_id), at) for at, example in enumerate(examples))
        shown = [(prompt("text", text=examples[at].text), examples[at].answer) for _, at in order]
        before = checker.render("medprompt", examples=shown) if shown else ""
        request = checker.for_verdict(checker.render("cot"), before=before, error_first=int(salt, 16) % 2 == 0)
        decoding = replace(request.decoding, temperature=checker.steps.vote_temperature)
        votes.append((yield from checker.verdict(replace(request, decoding=decoding, sample=sample))))
    return vote(votes)


def budget_forcing(checker: Checker, waits: int, *, emulated: bool) -> Program[Verdict]:
    """Make the model think again `waits` times, in free text and within its budget, then demand a verdict."""
    talk = replace(checker, structured=False).for_verdict(checker.render("cot"))
    opening = ""  # a template may open the thinking only in a reply that it begins itself, as DeepSeek-R1's does
    thought, left, most = "", checker.steps.budget_tokens, talk.decoding.max_tokens
    for turn in range(waits + 1):
        if left <= 0:
            break
        request = talk
        if turn and emulated:
            request = talk = followed_by(talk, thought, checker.render("budget_forcing", part="recheck"))
            thought = ""
        elif turn:
            thought = f"{thought}\n\nWait".lstrip()
            request = followed_by(talk, opening + thought)
        reply = yield from checker.send(replace(request, decoding=Decoding(0.0, 1.0, min(most, left))))
        opening = opening or opening_mark(reply.text, apart=bool(reply.reasoning))
        thought, left = (thought + _reasoning(reply)).strip(), left - checker.tokens_in(reply)
    demand = f"{checker.render('budget_forcing', part='demand')}\n{checker.form(reasons=False)}"
    final = replace(checker.for_verdict("", reasons=False), messages=talk.messages)
    return (yield from checker.verdict(followed_by(final, thought, demand)))


def _reasoning(reply: Reply) -> str:
    """All that it wrote before its final answer, marked as reasoning or not."""
    text = without_marks(f"{reply.reasoning}\n{reply.text}" if reply.reasoning else reply.text)
    return text[: max((found.start() for found in _ANSWER.finditer(text)), default=None)]
