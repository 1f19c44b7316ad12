"""Give each of the papers' printed figures a verdict."""

import math
import statistics
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from medrepro.files.tables import read_table, write_table
from medrepro.pipeline import paths
from reports.published.counterparts import BEST_GAIN
from reports.published.figures import Figure, read_figures
from reports.published.papers import PAPERS
from schemas.comparison import VERDICTS, CompareSettings, Comparison, PaperRun
from schemas.results import AVERAGE, Metrics

Row = dict[str, Any]
Numbers = Mapping[str, Row]  # by id

_COMBINE: dict[str, Callable[[list[float]], float]] = {
    "mean": statistics.fmean,
    "median": statistics.median,
    "min": min,
    "max": max,
}
_ALPHA = 0.01  # the detector study's, after Bonferroni


def run() -> None:
    numbers = {row["id"]: row for row in read_table(Metrics, paths.METRICS).iter_rows(named=True)}
    rows = verdicts(CompareSettings.read(paths.settings("compare")), numbers)
    write_table(Comparison, rows, paths.COMPARISON)
    counts = Counter(row["verdict"] for row in rows)
    print(f"Published figures: {', '.join(f'{counts[verdict]} {verdict}' for verdict in VERDICTS)}", file=sys.stderr)


def verdicts(settings: CompareSettings, numbers: Numbers) -> list[Row]:
    return [_about(figure) | compared(figure, settings.runs, numbers) for figure in read_figures()]


def _about(figure: Figure) -> Row:
    nothing: Row = dict.fromkeys(["ours", "ci_low", "ci_high", "n", "tolerance"]) | {"ids": [], "reasons": []}
    printed = f"{'< ' * figure.ours.is_bound}{figure.printed}"
    return vars(figure) | nothing | {"published": printed, "secondary": "secondary" in figure.source}


def compared(figure: Figure, runs: list[PaperRun], numbers: Numbers) -> Row:
    ours, paper = figure.ours, PAPERS[figure.protocol]
    if not ours.conditions:
        return {"verdict": "not run", "reasons": ["medrepro does not compute this figure"]}
    sources = list(paper.items) if figure.dataset == AVERAGE else [figure.dataset]
    wanted = [(model, source) for model in figure.models for source in sources]
    chosen = [run for key in wanted if (run := _closest(figure, key, runs, numbers))]
    if len(chosen) < len(wanted):
        some = f"only {len(chosen)} of its {len(wanted)} runs were made" if chosen else "this study has no such run"
        return {"verdict": "not run", "reasons": [some]}

    found = [[_find(run, condition, ours.metric, numbers) for run in chosen] for condition in ours.conditions]
    used = [number for row in found for number in row if number]
    if len(used) < len(chosen) * len(ours.conditions):
        return {"verdict": "not run", "reasons": ["this study did not compute it"]}
    ids: Row = {"ids": [number["id"] for number in used]}
    if why := [number["undefined"] for number in used if number["undefined"]]:
        return ids | {"verdict": "not run", "reasons": why[:1]}

    def combined(column: str) -> float:
        ends = [_over_runs([number for number in row if number], column, figure) for row in found]
        return ours.scale * _COMBINE[ours.over_conditions](ends)

    value, low, high = map(combined, ("value", "ci_low", "ci_high"))
    shown: Row = ids | {"ours": value, "n": sum(number["n"] for number in found[0] if number)}
    shown |= {} if ours.is_bound else {"ci_low": low, "ci_high": high}
    if differences := list(dict.fromkeys(what for run in chosen for what in _differences(figure, run, numbers))):
        return shown | {"verdict": "not comparable", "reasons": differences}
    if ours.is_bound:
        gain = _find(chosen[0], ours.conditions[0], BEST_GAIN, numbers)  # the test is two-sided
        holds = value < _ALPHA and gain and gain["value"] > 0
        rule = f"the paper's conclusion needs p below {_ALPHA}, with the probe ahead"
        return shown | {"verdict": "consistent" if holds else "differs", "reasons": [rule]}
    allowed = tolerance(figure, value, low, high, shown["n"])
    verdict = "consistent" if abs(float(figure.printed) - value) <= allowed else "differs"
    return shown | {"verdict": verdict, "tolerance": allowed}


def _over_runs(numbers: list[Row], column: str, figure: Figure) -> float:
    """Return the value, or an end of the interval, of a figure that stands for several runs."""
    values, ends = ([n["value"] if n[name] is None else n[name] for n in numbers] for name in ("value", column))
    if figure.dataset == AVERAGE:  # data sets are independent, so their errors add in quadrature
        error = math.dist(values, ends) / len(numbers)
        return statistics.fmean(values) + (-error if column == "ci_low" else error)
    if figure.ours.over_models == "pooled":
        return statistics.fmean(ends, [number["n"] for number in numbers])
    return _COMBINE[figure.ours.over_models](ends)  # models share their items, and so perhaps all of their error


def tolerance(figure: Figure, value: float, low: float, high: float, n: int) -> float:
    """Add both sides' 95% sampling error to the paper's rounding. It prints no interval, so it is given our width."""
    printed, scale = float(figure.printed), figure.ours.scale
    ours = theirs = high - value if printed > value else value - low
    if figure.ours.is_rate:  # a rate near 0 or 1 has a narrow interval, which the paper's need not share
        theirs = max(ours, 1.96 * math.sqrt(printed * (scale - printed) / n))
    return math.hypot(ours, theirs) + figure.rounding


def _closest(figure: Figure, key: tuple[str, str], runs: list[PaperRun], numbers: Numbers) -> PaperRun | None:
    """Choose the run that differs least from the paper's, since a study may run a model or source in several ways."""
    alike = [run for run in runs if (run.protocol, run.published_model, run.source) == (figure.protocol, *key)]
    return min(alike, key=lambda run: len(list(_differences(figure, run, numbers))), default=None)


def _find(run: PaperRun, condition: str, metric: str, numbers: Numbers) -> Row | None:
    start = f"{run.protocol}/{run.model}/{run.dataset}/{condition}/"
    if metric != BEST_GAIN:
        return numbers.get(start + metric)
    gains = (n for name, n in numbers.items() if name.startswith(f"{start}gain_over_") and not name.endswith("_prior"))
    return next(gains, None)


def _asked(number: Row) -> int:
    return int(number["n"] + number["n_failed"])


def _differences(figure: Figure, run: PaperRun, numbers: Numbers) -> Iterator[str]:
    ours, paper = figure.ours, PAPERS[figure.protocol]
    expected = paper.items_under.get(ours.conditions[0], paper.items[run.source])
    counting = paper.counted_by.format(condition=ours.conditions[0], metric=ours.metric)
    tested = numbers.get(f"{run.protocol}/{run.model}/{run.dataset}/{counting}")
    if tested and _asked(tested) not in expected:
        yield f"items: {_asked(tested)} of {run.source}, not {expected[len(expected) // 2]}"
    behind = filter(None, (_find(run, condition, ours.metric, numbers) for condition in ours.conditions))
    if any(number["n_failed"] > _asked(number) / 100 for number in behind):
        yield "items: more than 1% failed"
    for touched in ["", *ours.conditions, ours.metric, *ours.also_touched_by]:
        yield from run.differences.get(touched, [])
