"""The words of a finding. One number is said to be above another only if their paired difference shows it."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from medrepro.stats.paired import ALPHA
from reports.numbers import Number, size_in_words
from reports.page import Sentence
from schemas.results import AVERAGE


def listed(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def defined(numbers: Mapping[str, Number | None]) -> dict[str, Number]:
    return {name: number for name, number in numbers.items() if number and number.value is not None}


def above(upper: Number | float, lower: Number | float) -> bool:
    """Say whether one number is shown to be above another, by the test of their paired difference.

    Against a constant, or a number that it cannot be paired with, its interval must lie wholly above.
    """
    if isinstance(upper, Number) and isinstance(lower, Number):
        if upper.value is None or lower.value is None or upper.value <= lower.value:
            return False
        if gap := upper.minus(lower):
            return gap.value > 0 and gap.p < ALPHA
    low = upper.ci_low if isinstance(upper, Number) else upper
    high = lower.ci_high if isinstance(lower, Number) else lower
    return low is not None and high is not None and round(100 * low, 1) > round(100 * high, 1)


def ascending(numbers: Mapping[str, Number]) -> list[str]:
    return sorted(numbers, key=lambda name: numbers[name].value or 0)


def standing_out(numbers: Mapping[str, Number], *, highest: bool = True) -> str | None:
    """Return the name of the number that is shown to lie beyond every rival, or None if there is none."""
    return None if len(numbers) < 2 or _unbeaten(numbers, highest=highest) else _ranked(numbers, highest=highest)[0]


def _ranked(numbers: Mapping[str, Number], *, highest: bool) -> list[str]:
    return ascending(numbers)[:: -1 if highest else 1]


def _unbeaten(numbers: Mapping[str, Number], *, highest: bool) -> str | None:
    """Return the nearest rival that the leading number is not shown to beat."""
    leader, *rivals = _ranked(numbers, highest=highest)
    pairs = {rival: (numbers[leader], numbers[rival])[:: 1 if highest else -1] for rival in rivals}
    return next((rival for rival, pair in pairs.items() if not above(*pair)), None)


def could_miss(interval: Sequence[float], style: str) -> str:
    """Say how large a difference its interval leaves room for."""
    return f"one of up to {size_in_words(max(map(abs, interval)), style)} could have been missed"


def across_models(what: str, by_model: Mapping[str, Number | None], *, highest: bool = True) -> Sentence:
    """Describe a number's range over the models, and whether one is best. `highest` says which end is best."""
    numbers = defined(by_model)
    if not numbers:
        reasons = sorted({number.undefined or "" for number in by_model.values() if number})
        return [f"{what} is undefined: {'; '.join(reasons)}."]
    names, lacking = ascending(numbers), len(by_model) - len(numbers)
    rest = f" It is undefined for {counted(lacking, 'other model')}." if lacking else ""
    if len(names) == 1:
        return [f"{what} is ", numbers[names[0]].inline(), f" for {names[0]}.{rest}"]
    if numbers[names[0]].value == numbers[names[-1]].value:
        return [f"{what} is the same for {len(names)} models: ", numbers[names[0]].inline(), f" for {names[0]}.{rest}"]
    leader, rival = _ranked(numbers, highest=highest)[0], _unbeaten(numbers, highest=highest)
    verdict = f"The best is {leader}, by its paired difference from each of the others."
    if rival:
        gap = numbers[leader].minus(numbers[rival])
        missed = f", though {could_miss([gap.low, gap.high], numbers[leader].style)}" if gap else ""
        verdict = f"No model is shown to be best: no paired difference is shown between {leader} and {rival}{missed}."
    low, high = numbers[names[0]].inline(), numbers[names[-1]].inline()
    return [f"{what} runs from ", low, f" for {names[0]} to ", high, f" for {names[-1]}. {verdict}{rest}"]


def scopes(datasets: list[str], numbers_on: Callable[[str], Mapping[str, Number | None]]) -> dict[str, str]:
    """Choose what findings speak of, with words for it: the mean of the data sets if defined, or else each one."""
    means = numbers_on(AVERAGE)
    if len(datasets) > 1 and len(defined(means)) == len(means):
        return {AVERAGE: f"Averaged over {len(datasets)} data sets"}
    return {dataset: f"On {dataset}" for dataset in datasets}
