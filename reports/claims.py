"""The words of a finding. One number is said to be above another only if their intervals lie apart."""

from collections.abc import Callable, Iterable, Mapping

from reports.numbers import Number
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
    """Say whether one interval lies wholly above another, when both are rounded to a tenth of a percent."""
    low = upper.ci_low if isinstance(upper, Number) else upper
    high = lower.ci_high if isinstance(lower, Number) else lower
    return low is not None and high is not None and round(100 * low, 1) > round(100 * high, 1)


def ascending(numbers: Mapping[str, Number]) -> list[str]:
    return sorted(numbers, key=lambda name: numbers[name].value or 0)


def standing_out(numbers: Mapping[str, Number], *, highest: bool = True) -> str | None:
    """Return the name whose interval lies beyond that of every rival, or None if there is none."""
    for name, number in numbers.items():
        pairs = [(number, rival) if highest else (rival, number) for other, rival in numbers.items() if other != name]
        if pairs and all(above(*pair) for pair in pairs):
            return name
    return None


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
    side = "above" if highest else "below"
    if best := standing_out(numbers, highest=highest):
        verdict = f"The best is {best}, whose interval lies {side} all the others."
    else:
        verdict = f"No model is shown to be best: none has an interval {side} all the others."
    low, high = numbers[names[0]].inline(), numbers[names[-1]].inline()
    return [f"{what} runs from ", low, f" for {names[0]} to ", high, f" for {names[-1]}. {verdict}{rest}"]


def scopes(datasets: list[str], numbers_on: Callable[[str], Mapping[str, Number | None]]) -> dict[str, str]:
    """Choose what findings speak of, with words for it: the mean of the data sets if defined, or else each one."""
    means = numbers_on(AVERAGE)
    if len(datasets) > 1 and len(defined(means)) == len(means):
        return {AVERAGE: f"Averaged over {len(datasets)} data sets"}
    return {dataset: f"On {dataset}" for dataset in datasets}
