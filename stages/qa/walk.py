"""Accuracy as a paper's authors score it, and the walk from there to ours, one scoring choice at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from medrepro.pipeline.evidence import Number, Observation, Observations
from schemas.qa import BASELINE, CHOICES, Scoring, walk_step
from stages.qa.measures import any_open
from stages.qa.reading import Answer, as_answer


def _marked(answer: Answer, scoring: Scoring) -> Observation | None:
    """Score one answer, or return None if the denominator leaves it out. A call that failed stays failed."""
    question, keys = answer.item.question, [*answer.reply_keys, *answer.judge_keys]
    given = answer.as_published if scoring.reader and question.kind != "open" else answer.given
    if scoring.denominator != "all" if answer.missing else answer.correct is None:
        return Observation("failed", None, keys)
    if given is not None:
        return Observation("ok", answer.correct if question.kind == "open" else given == question.answer, keys)
    if scoring.denominator == "readable":
        return None
    guess = scoring.missing if answer.missing else scoring.unreadable
    lucky = guess != "wrong" and question.kind != "open" and as_answer(question, guess) == question.answer
    return Observation("unreadable", lucky, keys)


def _scored(answers: Sequence[Answer], scoring: Scoring) -> Observations:
    return {answer.item.item_id: seen for answer in answers if (seen := _marked(answer, scoring))}


def walk(answers: Sequence[Answer], theirs: Scoring, ours: Scoring) -> Iterator[Number]:
    """Yield `accuracy_as_published`, then for each choice that differs its `change` and the share of items `moved`.

    The changes add up to our accuracy less theirs.
    """
    scoring, before, judged = theirs, _scored(answers, theirs), any_open(answers)
    yield Number(BASELINE, "accuracy_as_published", before, judged=judged)
    for choice in (choice for choice in CHOICES if getattr(theirs, choice) != getattr(ours, choice)):
        scoring = scoring.model_copy(update={choice: getattr(ours, choice)})
        after = _scored(answers, scoring)
        old, new = ({i: seen.value for i, seen in side.items() if seen.status != "failed"} for side in (before, after))
        if old.keys() == new.keys():
            items = {i: replace(seen, value=(seen.value or 0) - (old.get(i) or 0)) for i, seen in after.items()}
            yield Number(walk_step(choice), "change", items, estimator="difference", judged=judged)
        else:
            sides = {"+after": after, "-before": before}
            parts = {name: {i: replace(seen, truth=1) for i, seen in side.items()} for name, side in sides.items()}
            empty = None if old and new else "no item is in one of its denominators"
            yield Number(walk_step(choice), "change", estimator="contrast", judged=judged, parts=parts, undefined=empty)
        moved = {(i := a.item.item_id): Observation("ok", old.get(i) != new.get(i), a.reply_keys) for a in answers}
        yield Number(walk_step(choice), "moved", moved, judged=judged)
        before = after
