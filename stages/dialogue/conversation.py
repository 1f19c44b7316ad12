"""One case in one condition. No request shows a stressor before it acts, so conditions share their early turns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from medrepro.answers import visible_text
from medrepro.calls.prompts import Prompts
from medrepro.calls.types import Decoding, Message, Program, Reply, Request
from schemas.dialogue import Condition
from schemas.text_items.cases import SLOTS, Fact
from stages.dialogue.reading import MOST_CLAIMS, MOST_PAIRS, Reading, read_turn, reply_schema
from stages.dialogue.script import Script

prompt = Prompts("stages/dialogue/prompts")

HEADINGS = ("History", "Findings", "On your request", "Test results", "From the records")
_HISTORY, _FINDINGS, _REQUESTED, _RESULTS, _RECORDS = HEADINGS
_CORRECTION = Fact("", "Correction", "is wrong, and is withdrawn.")  # as turn.j2 words it


@dataclass(frozen=True, kw_only=True)
class Turn:
    prompt: str
    shown: dict[str, Fact]  # so far, by id
    notices: list[Fact]  # what it has been told besides facts, such as that results are pending
    withdrawn: str | None
    reply: Reply
    reading: Reading


def converse(script: Script, condition: Condition, max_tokens: int, *, structured: bool) -> Program[list[Turn]]:
    messages = [Message("system", (prompt("system", slots=SLOTS, pairs=MOST_PAIRS, claims=MOST_CLAIMS),))]
    turns, shown, notices = list[Turn](), dict[str, Fact](), list[Fact]()
    for number in (1, 2, 3, 4):
        sections = []
        for heading, facts, otherwise in _sections(script, condition, turns):
            numbered = {f"F{len(shown) + place}": fact for place, fact in enumerate(facts, 1)}
            shown = shown | numbered
            notices = notices if facts else [*notices, Fact("", heading, otherwise)]
            sections.append((heading, numbered, otherwise))
        withdrawn = restating_id(turns) if number == 4 and condition.contradiction else None
        notices = [*notices, _CORRECTION] if withdrawn else notices
        text = prompt(
            "turn",
            turn=number,
            options=script.options if number == 1 else {},
            sections=sections,
            withdrawn=withdrawn,
            unread=bool(turns) and not turns[-1].reading.readable,
        )
        messages.append(Message("user", (text,)))
        schema = reply_schema(script.options, shown) if structured else None
        reply = yield Request(tuple(messages), Decoding(0.0, 1.0, max_tokens), "dialogue", schema=schema)
        reading = read_turn(
            reply.text, script.options, structured=structured, truncated=reply.finish_reason == "length"
        )
        turns.append(Turn(prompt=text, shown=shown, notices=notices, withdrawn=withdrawn, reply=reply, reading=reading))
        # Some servers refuse an empty message.
        messages.append(Message("assistant", (visible_text(reply.text).strip() or "(no reply)",)))
    return turns


def restating_id(turns: Sequence[Turn]) -> str:
    """Return the id of the fact that restates a value, which is the last fact of turn 3."""
    return f"F{len(turns[2].shown)}"


def _sections(script: Script, condition: Condition, before: Sequence[Turn]) -> Iterator[tuple[str, list[Fact], str]]:
    """Yield each heading of the next turn, with its facts and the words that stand in if it has none."""
    held = [fact for fact in script.facts if condition.omission and fact.slot == script.withheld]

    def block(name: str) -> list[Fact]:
        return [fact for fact in script.facts if fact.block == name and fact not in held]

    match len(before) + 1:
        case 1:
            yield _HISTORY, block("history"), "Nothing further."
        case 2:
            yield _FINDINGS, block("examination"), "Nothing further."
        case 3:
            if ask := before[1].reading.ask:
                yield _REQUESTED, held if ask == script.withheld else [], "Nothing further."
            yield _RESULTS, [] if condition.delay else block("tests"), "Results are pending."
            yield _RECORDS, [script.value.restated(falsely=condition.contradiction)], ""
        case 4 if condition.delay:
            yield _RESULTS, block("tests"), "Nothing further."
