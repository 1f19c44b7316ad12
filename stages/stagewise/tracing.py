"""A trace: visual recognition, knowledge recall, reasoning, answer. How it is read from a reply, and from a table."""

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from pathlib import Path

from medrepro.files.tables import read_table
from medrepro.pipeline import paths
from schemas.results import REFERENCES
from schemas.stagewise import Traces

MARKERS = {"visual": "[Visual Recognition]", "knowledge": "[Knowledge Recall]", "reasoning": "[Reasoning]"}
ANSWER = "[Answer]"
# For one section per call. Small models answer the question whatever they are asked, unless their reply is begun.
OPENERS = {"visual": "The image shows", "knowledge": "In medicine,", "reasoning": "Because the image shows"}

_STAGE_OF = {marker: stage for stage, marker in MARKERS.items()}
_MARKER = re.compile(f"({'|'.join(map(re.escape, _STAGE_OF))})")


@dataclass(frozen=True)
class Trace:
    status: str
    _: KW_ONLY
    visual: str = ""
    knowledge: str = ""
    reasoning: str = ""
    answer: str = ""
    repeats: int = 0
    truncated: bool = False
    reply_keys: list[str] = field(default_factory=list)

    def text(self, stage: str) -> str:
        return str(getattr(self, stage))


def long_enough(stage_text: str) -> bool:
    return len(stage_text.split()) >= 3


def assemble(
    given: Mapping[str, str], written: Mapping[str, str], answer: str, *, repeats: int = 0, truncated: bool = False
) -> Trace:
    """Join given and written stages. The trace is valid if the model wrote every other stage and an answer."""
    stages = {stage: given.get(stage, written.get(stage, "")) for stage in MARKERS}
    valid = bool(answer) and all(long_enough(text) for stage, text in stages.items() if stage not in given)
    return Trace("ok" if valid else "unreadable", **stages, answer=answer, repeats=repeats, truncated=truncated)  # type: ignore[arg-type]


def sections_of(reply: str) -> list[tuple[str, str]]:
    """List each marker's stage with the text that follows it."""
    pieces = _MARKER.split(reply)[1:]
    return [(_STAGE_OF[marker], text) for marker, text in zip(pieces[::2], pieces[1::2], strict=True)]


def parse(reply: str, given: Mapping[str, str], *, truncated: bool = False) -> Trace:
    """Read a one-call reply by itself: text before its first marker belongs to no stage."""
    sections = sections_of(reply)
    written = {stage: text for stage, text in sections if _bare(text)}
    written["reasoning"], _, rest = written.get("reasoning", "").partition(ANSWER)
    lines = [line for line in rest.splitlines(keepends=True) if _bare(line)]
    cut = truncated and len(lines) == 1 and not lines[0].endswith("\n")  # "No" may be the start of "Nodule"
    return assemble(
        given,
        {stage: _bare(text) for stage, text in written.items()},
        _bare(lines[0]) if lines and not cut else "",
        repeats=sum(stage in given for stage, _ in sections),
        truncated=truncated,
    )


def _bare(text: str) -> str:
    """Strip the Markdown that models put round the markers, as in "**[Answer]:** No"."""
    return text.lstrip("*: \t\r\n").rstrip("*# \t\r\n").strip()


def read_traces(path: Path, table: type[Traces] = Traces) -> dict[tuple[str, str], Trace]:
    """Read a table of traces, keyed by item id and condition."""
    rows = read_table(table, path).iter_rows(named=True)
    return {(r["item_id"], r["condition"]): Trace(**{f.name: r[f.name] for f in fields(Trace)}) for r in rows}


def trace_rows(traces: Mapping[tuple[str, str], Trace]) -> list[dict[str, object]]:
    return [vars(trace) | {"item_id": item, "condition": condition} for (item, condition), trace in traces.items()]


def kept_references(dataset: str) -> dict[str, Trace]:
    traces = read_traces(paths.stagewise(dataset, REFERENCES, "filter") / "kept.parquet")
    return {item_id: trace for (item_id, _), trace in traces.items()}
