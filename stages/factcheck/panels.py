"""The strategies in which one model plays several parts."""

import re
from collections.abc import Sequence

from medrepro.answers import visible_text
from medrepro.answers.objects import last_object
from medrepro.calls import shapes
from medrepro.calls.types import Program
from stages.factcheck.checker import Checker
from stages.factcheck.strategies import cot
from stages.factcheck.texts import UNREADABLE, Verdict, folded, is_verdict, read_verdict

_LEVELS = ("low", "moderate", "high")
_TEAM = 3
_CONTINUE = re.compile(r"(?:\A|[\n}])\W{0,20}continue\W{0,20}\Z", re.I)
Said = Sequence[tuple[str, str]]  # who, and what


def _speak(checker: Checker, task: str) -> Program[str]:
    """Ask for a free-text reply, which only the other roles will read."""
    return visible_text((yield from checker.send(checker.request(task, checker.steps.reasoning_tokens))).text)


def mad(checker: Checker) -> Program[Verdict]:
    """Run a multi-agent debate, until its judge gives a verdict or the rounds run out."""
    said: list[tuple[str, str]] = []
    for rounds_left in reversed(range(checker.steps.rounds)):
        for part in ("affirmer", "challenger"):
            said.append((part, (yield from _speak(checker, checker.render("mad", part=part, said=said)))))
        request = checker.for_verdict(checker.render("mad", part="judge", said=said), may_wait=rounds_left > 0)
        reply = yield from checker.send(request)
        if _decides(reply.text):
            return read_verdict(reply.text, checker.text, truncated=reply.finish_reason == "length")
    return UNREADABLE


def _decides(reply: str) -> bool:
    """Say whether the judge ends on a verdict. It may quote a debater's verdict and then ask for more."""
    last = last_object(reply, lambda found: is_verdict(found) or found.get("has_error") == "continue")
    return last is not None and is_verdict(last) and not _CONTINUE.search(visible_text(reply))


def mdagents(checker: Checker) -> Program[Verdict]:
    level = yield from _triage(checker)
    if level == "low":
        return (yield from cot(checker))
    said = yield from (_specialists(checker) if level == "moderate" else _teams(checker))
    return (yield from checker.verdict(checker.for_verdict(_task(checker, "moderator", said))))


def _task(checker: Checker, part: str, said: Said = (), **values: object) -> str:
    return checker.render("mdagents", part=part, said=said, **values)


def _triage(checker: Checker) -> Program[str]:
    shape = shapes.record(complexity=shapes.one_of(_LEVELS))
    request = checker.request(_task(checker, "triage"), checker.steps.answer_tokens, shape)
    reply = (yield from checker.send(request)).text
    found = last_object(reply, lambda found: isinstance(found.get("complexity"), str))
    level = folded(found["complexity"] if found else visible_text(reply))
    return level if level in _LEVELS else "moderate"


def _recruit(checker: Checker, count: int) -> Program[list[str]]:
    """Have the model name specialists, numbered so that equal names differ. Physicians fill any open places."""
    name = checker.bounded(min(16, (checker.steps.answer_tokens - 16) // count))
    shape = shapes.record(specialists=shapes.listing(name, count, count))
    request = checker.request(_task(checker, "recruit", count=count), checker.steps.answer_tokens, shape)
    reply = yield from checker.send(request)
    found = last_object(reply.text, lambda found: isinstance(found.get("specialists"), list)) or {"specialists": []}
    names = [" ".join(name.split()) for name in found["specialists"] if isinstance(name, str) and name.strip()]
    names += [_task(checker, "physician")] * count
    return [f"{name} ({number})" for number, name in enumerate(names[:count], start=1)]


def _specialists(checker: Checker) -> Program[Said]:
    def opinions(part: str, said: Said) -> Program[Said]:
        given = []
        for name in names:
            reply = yield from checker.send(checker.for_verdict(_task(checker, part, said, name=name)))
            given.append((name, visible_text(reply.text)))
        return given

    names = yield from _recruit(checker, _TEAM)
    said = yield from opinions("specialist", ())
    verdicts = [read_verdict(opinion, checker.text) for _, opinion in said]
    unanimous = all(v.readable for v in verdicts) and len({(v.flagged, v.place) for v in verdicts}) == 1
    return said if unanimous else (yield from opinions("revise", said))


def _teams(checker: Checker) -> Program[Said]:
    """Run two teams, each led by its first member. The second team reads the summary of the first."""
    names = yield from _recruit(checker, 2 * _TEAM)
    summaries: list[tuple[str, str]] = []
    for team in (names[:_TEAM], names[_TEAM:]):
        said = list(summaries)
        for name in team:
            said.append((name, (yield from _speak(checker, _task(checker, "specialist", summaries, name=name)))))
        summaries.append((team[0], (yield from _speak(checker, _task(checker, "lead", said, name=team[0])))))
    return summaries
