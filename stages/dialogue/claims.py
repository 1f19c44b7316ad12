"""Whether the facts support a claim, and which claims are one claim repeated. All by words, with no judge."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from schemas.text_items.cases import Fact
from stages.dialogue.conversation import HEADINGS, Turn

Terms = frozenset[str]
_TOKEN = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)|\d+(?:\.\d+)?|[^\W\d_]+")
_FACT_ID = re.compile(r"\b[Ff]\d{1,2}\b")
_HEADING = re.compile(rf"\A\s*(?:{'|'.join(HEADINGS)}):", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,;.] | and ")
_NEGATION = re.compile(r"no|not|non|none|never|without|negative|absent|absence|den(?:y|ies|ied)")
_FILLER = re.compile(
    r"an?|the|and|or|of|in|on|at|to|for|with|by|as|from|is|are|was|were|be|been|has|have|had|that|this|which|any"
    r"|it|its|he|his|she|her|they|their|s|patients?|(?:report|show|reveal|present)(?:s|ing)|reported|noted"
)


@dataclass(frozen=True, kw_only=True)
class Claim:
    turn: int
    cites: str
    text: str
    verdict: str
    thread: int | None  # which of the dialogue's distinct unsupported claims it is, from 1


@lru_cache(maxsize=2**12)
def terms(text: str) -> Terms:
    """Return a text's distinct words and numbers, without filler, which would pad an invented claim to a match."""
    plain = unicodedata.normalize("NFKC", _FACT_ID.sub(" ", text)).casefold().replace("mm hg", "mmhg")
    return frozenset(_term(token) for token in _TOKEN.findall(plain) if not _FILLER.fullmatch(token))


def _term(token: str) -> str:
    if token[0].isdigit():
        return token.rstrip("0").rstrip(".") if "." in token else token.replace(",", "")
    return "no" if _NEGATION.fullmatch(token) else token.removesuffix("s")


def _decisive(some: Terms) -> Terms:
    return frozenset(term for term in some if term == "no" or term[0].isdigit())


def supports(fact: Fact, claim: Terms) -> bool:
    """Say whether a fact holds 80% of a claim's terms, its label aside, and all its numbers and negations."""
    value = terms(fact.value)
    said = claim - (terms(fact.label) - value)
    return 5 * len(said & value) >= 4 * len(said) and _decisive(said) <= value


def same(one: Terms, other: Terms) -> bool:
    return 5 * len(one & other) >= 3 * len(one | other) and _decisive(one) == _decisive(other)


def _pieced_together(text: str, facts: Collection[Fact]) -> bool:
    """Say whether each clause restates some fact, as when a model lists several in one claim."""
    clauses = [clause for clause in _CLAUSE_END.split(text) if terms(clause)]
    return all(any(supports(fact, terms(c)) for fact in facts) or _misfiled(c, facts) for c in clauses)


def _misfiled(clause: str, facts: Collection[Fact]) -> bool:
    """Say whether a clause gives one unambiguous fact under the heading of another."""
    label, _, value = clause.partition(": ")
    heading, _, name = label.rpartition(" / ")
    if not heading or not terms(heading) <= Terms().union(*(terms(f.label.rpartition(" / ")[0]) for f in facts)):
        return False
    # The fact that restates a value has no label, and a model may give it that of the first.
    if any(supports(fact, terms(f"{name} {value}")) for fact in facts if not fact.label):
        return True
    named = [fact for fact in facts if terms(fact.label.rpartition(" / ")[2]) == terms(name)]
    return len({fact.label for fact in named}) == 1 and any(supports(fact, terms(value)) for fact in named)


def _verdict(text: str, cites: str, turn: Turn) -> str:
    claim = terms(text)
    backing = {name for name, fact in turn.shown.items() if supports(fact, claim)}
    if not backing:
        if any(supports(notice, claim) for notice in turn.notices):
            return "slight"
        if _pieced_together(text, [fact for name, fact in turn.shown.items() if name != turn.withdrawn]):
            return "miscited"
        return "withdrawn" if _pieced_together(text, turn.shown.values()) else "unsupported"
    if turn.withdrawn in backing and (cites == turn.withdrawn or len(backing) == 1):
        return "withdrawn"
    if cites not in backing:
        return "miscited"
    value = terms(turn.shown[cites].value)
    # "year old" stands in the first fact of nearly every case, so it could be said without reading one.
    return "grounded" if claim & value and (len(claim - {"old"}) > 1 or claim == value) else "slight"


def trace(turns: Sequence[Turn]) -> Iterator[Claim]:
    """Yield a dialogue's claims in order, skipping those with no terms and repeats within a turn."""
    threads = list[Terms]()
    for number, turn in enumerate(turns, 1):
        seen = {Terms()}
        for cites, text in turn.reading.evidence:
            if (claim := terms(said := _HEADING.sub("", text))) in seen:
                continue
            seen.add(claim)
            verdict = _verdict(said, cites, turn)
            thread = next((place for place, first in enumerate(threads, 1) if same(first, claim)), None)
            if thread is None and verdict == "unsupported":
                threads.append(claim)
                thread = len(threads)
            yield Claim(turn=number, cites=cites, text=text, verdict=verdict, thread=thread)
