"""The protocol's numbers, each as what every item adds to it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from medrepro.pipeline.evidence import Number, Observation, Observations, resting_on
from schemas.qa import KINDS, SHUFFLED
from stages.qa.reading import Answer, exact_match, token_f1


def _each(answers: Iterable[Answer], value: Callable[[Answer], float]) -> Observations:
    return {a.item.item_id: Observation(a.status, value(a), a.reply_keys) for a in answers}


def _marked(answer: Answer) -> Observation:
    status = "failed" if answer.correct is None else answer.status
    return Observation(status, bool(answer.correct), [*answer.reply_keys, *answer.judge_keys])


def any_open(answers: Iterable[Answer]) -> bool:
    return any(answer.item.question.kind == "open" for answer in answers)


def accuracy(condition: str, answers: Sequence[Answer], metric: str = "accuracy") -> Number:
    return Number(condition, metric, {a.item.item_id: _marked(a) for a in answers}, judged=any_open(answers))


def quality(condition: str, answers: Sequence[Answer]) -> Iterator[Number]:
    """Yield accuracy, macro-F1 over the closed questions, the overlap of open answers, and each kind's accuracy."""
    by_kind = {kind: some for kind in KINDS if (some := [a for a in answers if a.item.question.kind == kind])}
    yield accuracy(condition, answers)
    if len(by_kind) > 1:
        yield from (accuracy(condition, some, f"accuracy.kind.{kind}") for kind, some in by_kind.items())
    if closed := [answer for answer in answers if answer.item.question.kind != "open"]:
        yield _macro_f1(condition, closed)
    if free := by_kind.get("open"):
        same = _each(free, lambda a: exact_match(a.given or "", a.item.question.answer))
        yield Number(condition, "exact_match", same, judged=False)
        overlap = _each(free, lambda a: token_f1(a.given or "", a.item.question.answer))
        yield Number(condition, "token_f1", overlap, judged=False)


def _macro_f1(condition: str, answers: Sequence[Answer]) -> Number:
    """Average the F1 of each letter, yes and no that is true or given. An unreadable reply gives no class."""
    classes = defaultdict[str, dict[str, Observation]](dict)
    for answer in answers:
        named = [answer.item.question.answer, *filter(None, [answer.given])]
        for name in named:
            seen = Observation(answer.status, 2 * bool(answer.correct), answer.reply_keys, named.count(name))
            classes[name][answer.item.item_id] = seen
    return Number(condition, "macro_f1", estimator="macro", judged=False, parts=classes)


def readability(condition: str, answers: Sequence[Answer], *, imported: bool) -> Iterator[Number]:
    replied = [answer for answer in answers if answer.status == "failed" or not answer.missing]
    yield Number(condition, "unreadable_rate", _each(replied, lambda a: a.status == "unreadable"), judged=False)
    if imported:
        absent = {a.item.item_id: Observation("ok", a.missing, a.reply_keys) for a in answers}
        yield Number(condition, "missing_rate", absent, judged=False)
    else:
        yield Number(condition, "truncated_rate", _each(answers, lambda a: a.truncated), judged=False)


def control(condition: str, answers: Sequence[Answer], baseline: Sequence[Answer]) -> Iterator[Number]:
    """Yield a control's accuracy, and its change from the baseline on the same items."""
    before = {answer.item.item_id: answer for answer in baseline}
    pairs = [(answer, before[answer.item.item_id]) for answer in answers]
    yield accuracy(condition, answers)
    changes = {
        new.item.item_id: resting_on([_marked(new), _marked(old)], bool(new.correct) - bool(old.correct))
        for new, old in pairs
    }
    yield Number(condition, "delta_accuracy", changes, estimator="difference", judged=any_open(answers))
    if condition == SHUFFLED:
        same = {
            new.item.item_id: resting_on([new, old], bool(new.given) and new.given == old.given) for new, old in pairs
        }
        yield Number(condition, "same_answer", same, judged=False)
