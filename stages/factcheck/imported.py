"""Zero-shot verdicts that were made elsewhere: replies in our JSON form, or the lines of a MEDIQA-CORR run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from medrepro.calls.driver import Outcome
from medrepro.calls.types import Reply
from medrepro.files.reply_files import RUN_LINE
from medrepro.pipeline.calling import Task
from medrepro.pipeline.evidence import Number
from medrepro.pipeline.imported import import_replies, is_run_file
from schemas.factcheck import FactcheckSettings
from stages.factcheck.matching import is_hit
from stages.factcheck.measures import Check
from stages.factcheck.texts import UNREADABLE, Item, Verdict, read_verdict

_CONDITION = "zero_shot"


def imported_checks(
    dataset: str, items: Sequence[Item], settings: FactcheckSettings, rule: str | None, out: Path
) -> dict[Task, Check]:
    run_file = is_run_file(settings.model, dataset)
    outcomes = import_replies(settings, [item.item_id for item in items], _CONDITION, out, run_file=run_file)

    def check(item: Item, end: Outcome[Reply]) -> Check:
        if end.value:
            verdict = _of_line(end.value.text, item) if run_file else read_verdict(end.value.text, item.text)
        elif settings.model.missing == "wrong":
            verdict = replace(UNREADABLE, flagged=not item.has_error)
        else:
            return Check(item, None, None, reply_keys=end.keys)
        return Check(item, verdict, is_hit(item, verdict, rule) if rule else None, reply_keys=end.keys)

    return {(item.item_id, _CONDITION): check(item, outcomes[item.item_id]) for item in items}


def _of_line(line: str, item: Item) -> Verdict:
    """Keep the flag and the sentence as they are written, since the official scorer judges each by itself."""
    if not (found := RUN_LINE.fullmatch(line)):
        return UNREADABLE
    number, flagged = int(found["sentence"]), found["flag"] == "1"
    return Verdict(
        flagged=flagged,
        sentence_id=None if number == -1 else number,
        span=item.text.sentences.get(number, ""),
        correction=(found["correction"] or "") if flagged else "",
    )


def official_numbers(checks: Sequence[Check]) -> Iterator[Number]:
    """Yield MEDIQA-CORR's two accuracies, in which a reply with no verdict is wrong, and the share of those."""

    def right_sentence(check: Check) -> bool:
        return check.verdict is not None and check.verdict.sentence_id == check.item.error_sentence

    values = {
        "flag_accuracy": [c.status == "ok" and c.flagged == c.item.has_error for c in checks],
        "sentence_accuracy": [c.status == "ok" and right_sentence(c) for c in checks],
        "unparsed_rate": [c.status == "unreadable" for c in checks],
    }
    numbered = all(c.item.error_sentence is not None for c in checks if c.item.has_error)
    for metric, each in values.items():
        items = {check.item.item_id: check.seen(value) for check, value in zip(checks, each, strict=True)}
        why = "the source numbers no sentences" if metric == "sentence_accuracy" and not numbered else None
        yield Number(_CONDITION, metric, items, judged=False, undefined=why)
