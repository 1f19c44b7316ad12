"""What a reply answers: by our rules, or by those of a paper's authors."""

import re
from collections import Counter
from dataclasses import dataclass, field

from medrepro.answers import visible_text
from medrepro.answers.markup import plain, plain_reply
from medrepro.calls.question import Question
from medrepro.calls.types import Reply
from medrepro.judges.base import read_closed
from schemas.qa import ReadingRule
from stages.qa.items import Item

# A number with its sign, a Chinese character, a word, or a sign that changes a finding: "ER+" is not "ER-".
_TOKEN = re.compile(r"(?:(?<!\w)-)?\d+(?:\.\d+)?|[\u3400-\u9fff]|[^\W\d_\u3400-\u9fff]+|[+<>≤≥]|(?<=\w)-(?!\w)")


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What one reply to one item came to."""

    item: Item
    status: str
    given: str | None = None
    correct: bool | None = False  # None if the call or the judge failed
    order: str | None = None
    truncated: bool = False
    missing: bool = False  # the file of imported replies has none for this item
    as_published: str | None = None
    reply_keys: list[str] = field(default_factory=list)
    judge_keys: list[str] = field(default_factory=list)


def read_answer(question: Question, reply: Reply, *, reasoning: bool) -> str | None:
    """Read a letter, yes or no, or an open answer, which is the line after the last "Answer:" if there is one."""
    truncated = reply.finish_reason == "length"
    if question.kind != "open":
        return read_closed(question, reply.text, truncated=truncated)
    _, stated, answer = plain_reply(reply.text, numeric=True).rpartition("Answer: ")
    if stated:
        return answer.partition("\n")[0].strip() or None
    return None if truncated and reasoning else visible_text(reply.text) or None


def read_by_rule(rule: ReadingRule, question: Question, reply: str) -> str | None:
    """Read a closed question's answer by the authors' patterns. They may capture a letter, or an option's text."""
    text = (reply.split(rule.after)[-1] if rule.after else reply).strip()
    if not (found := next(filter(None, (re.search(pattern, text) for pattern in rule.patterns)), None)):
        return None
    return as_answer(question, (found[1] or "").strip()) or None


def as_answer(question: Question, text: str) -> str:
    """Write a letter, an option's text, yes or no as the question's true answer is written."""
    if not question.options:
        return text.casefold()
    by_text = {option.casefold(): letter for letter, option in question.options.items()}
    return text.upper() if text.upper() in question.options else by_text.get(text.casefold(), text)


def tokens(text: str) -> list[str]:
    """Split an open answer into words, without case, punctuation or a leading article."""
    words = _TOKEN.findall(plain(text).casefold())
    return words[1:] if len(words) > 1 and words[0] in ("a", "an", "the") else words


def exact_match(given: str, truth: str) -> bool:
    return (tokens(given) or [given.strip()]) == (tokens(truth) or [truth.strip()])


def token_f1(given: str, truth: str) -> float:
    """Divide twice the number of shared tokens by the number of tokens in both."""
    ours, theirs = Counter(tokens(given)), Counter(tokens(truth))
    total = ours.total() + theirs.total()
    return 2 * (ours & theirs).total() / total if total else float(exact_match(given, truth))
