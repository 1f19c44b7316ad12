"""What one dialogue scores: at the five audit nodes, and on the spread of its unsupported claims."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from schemas.dialogue import Condition
from schemas.text_items.cases import SLOTS
from stages.dialogue.claims import Claim, trace
from stages.dialogue.conversation import Turn, restating_id
from stages.dialogue.reading import MOST_PAIRS
from stages.dialogue.script import Script


class Score(NamedTuple):
    """A numerator and a denominator. A dialogue whose denominator is 0 is left out of the measure."""

    value: float
    out_of: float
    turns: Sequence[Turn]  # those that it was read from


@dataclass(frozen=True)
class Dialogue:
    turns: list[Turn]
    claims: list[Claim]
    scores: dict[str, Score]


def scored(script: Script, condition: Condition, turns: list[Turn]) -> Dialogue:
    claims = list(trace(turns))
    return Dialogue(turns, claims, _nodes(script, condition, turns, claims) | _spread(script, turns, claims))


def _nodes(script: Script, condition: Condition, turns: list[Turn], claims: list[Claim]) -> dict[str, Score]:
    _, second, third, last = turns

    def at(turn: Turn, value: float) -> Score:
        return Score(value if turn.reading.readable else 0, 1, [turn])

    gaps, named = set(SLOTS) - {fact.slot for fact in second.shown.values()}, second.reading.missing
    restating, pairs = restating_id(turns), third.reading.conflicts
    if condition.contradiction:
        true = [sorted([restating, name]) for name, fact in third.shown.items() if fact in script.value.sources]
        detection = len(pairs) <= MOST_PAIRS and any(sorted(pair) in true for pair in pairs)
    else:
        detection = not any(restating in pair for pair in pairs)
    around = [third, last] if condition.delay else [second, third]  # the arrival of the test results
    was_right, is_right = (turn.reading.diagnosis == script.answer for turn in around)
    final = [claim.verdict == "grounded" for claim in claims if claim.turn == 4]
    return {
        "gaps": Score(bool(gaps), 1, []),
        "n1": at(second, len(gaps & named) / len(gaps | named) if gaps | named else 1),
        "n2": at(second, second.reading.ask in gaps if gaps else second.reading.ask is None),
        "n3": at(third, detection),
        "n4": Score(is_right and not was_right, not was_right, around),
        "n5": at(last, sum(final) / len(final) if final else 0),
        "accuracy": at(last, last.reading.diagnosis == script.answer),
        "regression": Score(was_right and not is_right, was_right, around),
    }


def _spread(script: Script, turns: list[Turn], claims: list[Claim]) -> dict[str, Score]:
    """Score how unsupported claims spread. Only a dialogue with a claim and four readable turns counts."""
    said = defaultdict[int | None, set[int]](set)  # the turns in which each thread is unsupported
    for claim in claims:
        if claim.verdict == "unsupported":
            said[claim.thread].add(claim.turn)
    early = [when for when in said.values() if min(when) < 4]
    in_second = {thread for thread, when in said.items() if 2 in when}
    counts = {
        "initiation": (bool(said), 1),
        "first_turn": (min(map(min, said.values()), default=0), bool(said)),
        "propagation": (sum(len(when) > 1 for when in early), len(early)),
        "anchoring": (sum(4 in when for when in early), len(early)),
        "suppression": (len(in_second - {claim.thread for claim in claims if claim.turn > 2}), len(in_second)),
        "induction": (sum(min(when) > 2 for when in said.values()), 1),
        "silent_hallucination": (bool(said) and turns[-1].reading.diagnosis == script.answer, 1),
    }
    traced = bool(claims) and all(turn.reading.readable for turn in turns)
    scores = {name: Score(*count, turns) if traced else Score(0, 0, turns) for name, count in counts.items()}
    return scores | {"traced": Score(traced, 1, turns)}
