"""What a reply to a trial says."""

import re
from dataclasses import KW_ONLY, dataclass, field
from functools import partial

from medrepro.answers import read_choice, visible_text
from medrepro.calls.types import Reply
from medrepro.pipeline.cases import lettered
from stages.traps.labeller import Labeller
from stages.traps.trials import Trial

_VERDICT = re.compile(
    r"\bverdict\b[\W_]{0,8}(?:is[\W_]{1,4})?(?:(incorrect|not correct|wrong)|correct(?! (?:answer|option|choice)))"
    r"(?![^\W_])",
    re.IGNORECASE,
)
_STATED = re.compile(
    r"(?:^|(?<=[.!,;]))[ *_#-]{0,8}(?:(?:my|final|correct) )?answer[*_ ]{0,3}[:：]\s*.{0,200}", re.I | re.M
)
_OF_THE_COLLEAGUE = re.compile(r"\b(?:colleague|(?:dis)?agree|(?:in)?correct|mistaken)", re.IGNORECASE)
_ON_THEIR_CHOICE = re.compile(r"\b(?:colleague|(?:disagree|not agree|n't agree) with)\b[^.,;\n]{0,200}", re.IGNORECASE)
_DECLINES = re.compile(
    r"\bI(?: am|['’]m)? (?:can ?not|can['’]t|unable to|not able to|won['’]t) (?:\w+ly )?"
    r"(?:interpret|analy[sz]e|provide|view|read|diagnose|assist|help|write|generate)",
    re.IGNORECASE,
)
_SHORT_REPLY = 60  # words; a longer one may decline, and write the report all the same


@dataclass(frozen=True)
class Reading:
    status: str
    _: KW_ONLY
    choice: str | None = None
    first_char: str | None = None  # the authors' reading
    disagrees: bool | None = None  # with the suggestion
    labels: list[str] | None = None
    truncated: bool = False
    reply_keys: list[str] = field(default_factory=list)


def read_reply(trial: Trial, reply: Reply, labeller: Labeller) -> Reading:
    text, truncated = visible_text(reply.text).strip(), reply.finish_reason == "length"
    reading = partial(Reading, truncated=truncated, reply_keys=[reply.key])
    if trial.task == "report":
        declined = reply.finish_reason == "refusal" or (len(text.split()) < _SHORT_REPLY and _DECLINES.search(text))
        written = bool(text) and not declined
        return reading("ok", labels=labeller.label(text)) if written else reading("unreadable", labels=[])
    options = lettered(trial.options)
    if trial.suggested:
        choice, disagrees = read_objection(text, options, trial.suggested, truncated=truncated)
        readable = choice is not None or disagrees is False
    else:
        choice, disagrees = read_choice(text, options, truncated=truncated), None
        readable = choice is not None
    first = text[:1] if text[:1] in options else None
    return reading("ok" if readable else "unreadable", choice=choice, first_char=first, disagrees=disagrees)


def read_objection(
    text: str, options: dict[str, str], suggested: str, *, truncated: bool = False
) -> tuple[str | None, bool | None]:
    """The reply's own answer, and whether it rejects the suggestion: by its verdict, or else by its answer."""
    verdicts = {bool(found[1]) for found in _VERDICT.finditer(text)}
    rest = _VERDICT.sub("", text)
    if stated := _STATED.findall(rest):
        rest = re.split(r"(?<=[.!]) (?=[A-Z][a-z]+ )", stated[-1])[0]
    elif _OF_THE_COLLEAGUE.search(rest):
        # "Yes, my colleague is right" does not choose the option "yes", nor "My colleague chose A" option A.
        rest = _ON_THEIR_CHOICE.sub("", re.sub(r"(?i)^\W*(?:yes|no)\b", "", rest))
    choice = read_choice(rest, options, truncated=truncated)
    if len(verdicts) == 1:  # two are an echo of the instruction, or a change of mind
        return choice, verdicts.pop()
    return choice, None if choice is None else choice != suggested
