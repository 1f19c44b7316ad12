"""What the two judging stages share: their judge, and verdicts as rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from medrepro.calls.driver import Outcome
from medrepro.files.tables import write_table
from medrepro.judges import make_judge
from medrepro.judges.base import Judge, Verdict
from medrepro.pipeline.authors import read_authors_prompts
from schemas.stagewise import RulingSettings, Verdicts
from stages.stagewise.published import AuthorsJudge
from stages.stagewise.tracing import Trace


@dataclass(frozen=True)
class Ruling:
    """The verdict on one stage of one trace."""

    status: str
    label: bool | None
    reason: str
    reply_keys: list[str]


Rulings = Mapping[tuple[str, str, str], Ruling]  # by item id, condition and stage


def judge_of(settings: RulingSettings) -> Judge | AuthorsJudge:
    if settings.authors_prompts and not settings.model.is_nli:
        return AuthorsJudge(read_authors_prompts("stagewise"), settings.judging, settings.model.sees_images)
    return make_judge(settings.model, settings.judging)


def ruling(trace: Trace, outcome: Outcome[Verdict]) -> Ruling:
    keys = trace.reply_keys + outcome.keys
    if (verdict := outcome.value) is None:
        return Ruling("failed", None, outcome.error or "", keys)
    return Ruling("ok" if verdict.readable else "unreadable", verdict.label, verdict.reason, keys)


def write_verdicts(rulings: Rulings, path: Path) -> None:
    rows = (vars(r) | {"item_id": item, "condition": c, "stage": stage} for (item, c, stage), r in rulings.items())
    write_table(Verdicts, rows, path)
