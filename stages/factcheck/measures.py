"""The protocol's numbers, each as what every text adds to it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace

from medrepro.pipeline.evidence import Number, Observation, Observations, resting_on, total_tokens
from schemas.factcheck import POOL
from schemas.slices import sliced
from schemas.text_items.texts import LABELS
from stages.factcheck.matching import is_hit
from stages.factcheck.texts import Item, Verdict

NO_PLACES = "the source does not say where its errors are"


@dataclass(frozen=True)
class Cost:
    calls: int = 0
    prompt_tokens: int | None = 0  # None if a server does not say
    reply_tokens: int | None = 0
    truncated: bool = False

    @property
    def tokens(self) -> int | None:
        return total_tokens([self.prompt_tokens, self.reply_tokens])


@dataclass(frozen=True)
class Check:
    """What one strategy made of one text."""

    item: Item
    verdict: Verdict | None  # None if a call failed
    hit: bool | None  # None also if the judge failed
    _: KW_ONLY
    reply_keys: list[str] = field(default_factory=list)
    cost: Cost = Cost()
    answer: str = ""  # the last reply
    examples: list[str] = field(default_factory=list)
    passages: int = 0
    judge_keys: list[str] = field(default_factory=list)
    by_rule: bool | None = None  # what the matcher without a model says, where a judge was asked

    @property
    def status(self) -> str:
        return "failed" if self.verdict is None else "ok" if self.verdict.readable else "unreadable"

    @property
    def flagged(self) -> bool:
        return self.verdict is not None and self.verdict.flagged

    @property
    def is_right(self) -> bool:
        """Say whether the verdict is right and, where the source marks the error, whether its place is too."""
        return self.status == "ok" and (bool(self.hit) if self.item.span else self.flagged == self.item.has_error)

    def seen(self, value: float | None, truth: float | None = None) -> Observation:
        return Observation(self.status, value, self.reply_keys, truth)

    def located(self, value: float, truth: float | None = None) -> Observation:
        status = "failed" if self.judge_keys and self.hit is None else self.status
        return Observation(status, value, [*self.reply_keys, *self.judge_keys], truth)


def _each(checks: Iterable[Check], observe: Callable[[Check], Observation]) -> Observations:
    return {check.item.item_id: observe(check) for check in checks}


def quality(name: str, checks: Sequence[Check], no_places: str | None) -> dict[str, Number]:
    """Make one strategy's veracity and localisation numbers. F1 is 2 × hits / (flagged + erroneous texts)."""
    wrong, correct = ([check for check in checks if check.item.has_error == kind] for kind in (True, False))

    def precision(metric: str, some: Sequence[Check], observe: Callable[[Check], Observation]) -> Number:
        counted = [check for check in some if check.flagged or check.verdict is None]
        silent = len(counted) < len(some) and not any(check.flagged for check in some)
        why = "none of its texts was flagged" if silent else None
        return Number(name, metric, _each(counted, observe), undefined=why)

    def f1(metric: str, some: Sequence[Check], observe: Callable[[Check], Observation]) -> Number:
        def doubled(check: Check) -> Observation:
            seen = observe(check)
            return replace(seen, value=2 * (seen.value or 0), truth=check.flagged + check.item.has_error)

        return Number(name, metric, _each(some, doubled), estimator="ratio")

    def found(check: Check) -> Observation:
        return check.seen(check.flagged and check.item.has_error)

    def hit(check: Check) -> Observation:
        return check.located(bool(check.hit))

    def right(check: Check) -> Observation:
        return check.seen(check.flagged == check.item.has_error, 1)

    classes = {"error": _each(wrong, right), "correct": _each(correct, right)}
    veracity = [
        precision("vc_precision", checks, found),
        Number(name, "vc_recall", _each(wrong, found)),
        f1("vc_f1", checks, found),
        Number(name, "balanced_accuracy", estimator="balanced", parts=classes),
        Number(name, "over_criticism", _each(correct, lambda check: check.seen(check.flagged))),
    ]
    localisation = [
        Number(name, "el_recall", _each(wrong, hit)),
        precision("el_strict_precision", checks, hit),
        f1("el_strict_f1", checks, hit),
        precision("el_conditional_precision", wrong, hit),
        f1("el_conditional_f1", wrong, hit),
    ]
    return {number.metric: replace(number, judged=False) for number in veracity} | {
        number.metric: replace(number, undefined=no_places or number.undefined) for number in localisation
    }


def floors(items: Sequence[Item], rule: str | None) -> Iterator[Number]:
    everything = quality("flag_all", [Check(item, Verdict(flagged=True), False) for item in items], None)
    yield from (number for metric, number in everything.items() if not metric.startswith("el_"))

    def blame_the_last(item: Item) -> Check:
        last, sentence = next(reversed(list(item.text.sentences.items())), (None, ""))
        verdict = Verdict(flagged=True, sentence_id=last, span=sentence)
        return Check(item, verdict, bool(rule and is_hit(item, verdict, rule)))

    unnumbered = None if all(item.text.sentences for item in items) else "the source numbers no sentences"
    yield from quality("last_sentence", list(map(blame_the_last, items)), unnumbered).values()


def slices(name: str, checks: Sequence[Check], no_places: str | None) -> Iterator[Number]:
    """Yield numbers for each value of a label. An error type has no correct texts, so it gets only recalls."""
    for label in LABELS:
        for value in sorted({check.item.labels[label] for check in checks if label in check.item.labels}):
            some = [check for check in checks if check.item.labels.get(label) == value]
            numbers, one_kind = quality(name, some, no_places), len({check.item.has_error for check in some}) == 1
            more = () if label == "error_type" else ("over_criticism", "vc_f1", "el_strict_f1")
            for metric in ("vc_recall", "el_recall", *more):
                why = "the slice needs both correct and erroneous texts" if one_kind and metric.endswith("f1") else None
                undefined = numbers[metric].undefined or why
                yield replace(numbers[metric], metric=sliced(metric, label, value), undefined=undefined)


def against_zero_shot(name: str, checks: Sequence[Check], zero_shot: Sequence[Check]) -> Iterator[Number]:
    """Compare which correct texts a strategy and zero-shot flag. A text that failed in either is left out."""
    pairs = [(new, old) for new, old in zip(checks, zero_shot, strict=True) if not new.item.has_error]

    def paired(metric: str, value: Callable[[bool, bool], float], estimator: str = "rate") -> Number:
        items = {new.item.item_id: resting_on([new, old], value(new.flagged, old.flagged)) for new, old in pairs}
        return Number(name, metric, items, estimator=estimator, judged=False)

    yield paired("delta_over_criticism", lambda new, old: new - old, "difference")
    yield paired("newly_flagged", lambda new, old: new and not old)
    yield paired("newly_cleared", lambda new, old: old and not new)


def costs(name: str, checks: Sequence[Check]) -> Iterator[Number]:
    yield Number(name, "unparsed_rate", _each(checks, lambda c: c.seen(c.status == "unreadable")), judged=False)
    yield Number(name, "truncated_rate", _each(checks, lambda c: c.seen(c.cost.truncated)), judged=False)
    for metric in ("calls", "prompt_tokens", "reply_tokens", "tokens"):
        items = {check.item.item_id: check.seen(getattr(check.cost, metric)) for check in checks}
        why = "the server did not count tokens" if any(seen.value is None for seen in items.values()) else None
        yield Number(name, metric, items, estimator="mean", judged=False, undefined=why)


def of_medprompt(checks: Sequence[Check], pool: Sequence[Check]) -> Iterator[Number]:
    shown = _each(checks, lambda check: check.seen(len(check.examples)))
    yield Number("medprompt", "examples", shown, estimator="mean", judged=False)
    yield Number(POOL, "kept", _each(pool, lambda check: check.seen(check.is_right)), judged=False)
    yield from costs(POOL, pool)


def of_rag(checks: Sequence[Check]) -> Number:
    return Number("rag", "passages", _each(checks, lambda c: c.seen(c.passages)), estimator="mean", judged=False)


def agreement(name: str, checks: Sequence[Check]) -> Number:
    """Make Cohen's kappa between the judge and the matching rule, on the places that the judge was asked about."""
    asked = [check for check in checks if check.judge_keys]
    return Number(name, "matcher_kappa", _each(asked, lambda c: c.located(bool(c.hit), c.by_rule)), estimator="kappa")
