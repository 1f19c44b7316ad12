"""Give each of the papers' printed figures a verdict."""

import math
import statistics
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

from medrepro.files.tables import read_table, write_table
from medrepro.pipeline import paths
from reports.published.counterparts import BEST_GAIN, Counterpart
from reports.published.figures import Figure, read_figures
from reports.published.papers import PAPERS
from schemas.comparison import OWN, REPEATED, VERDICTS, CompareSettings, Comparison, Origin, PaperRun, PrintedFigure
from schemas.results import AVERAGE, REPEAT_SE, Metrics

Row = dict[str, Any]
Numbers = Mapping[str, Row]  # by id
Origins = Mapping[str, Origin]  # of the models whose replies were read from a file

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
    tally = (f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict] or verdict != "reproduced")
    print(f"Published figures: {', '.join(tally)}", file=sys.stderr)
    for row in (row for row in rows if row["protocol"] == OWN and row["verdict"] == "not run"):
        print(f"warning: compare.published: {row['reasons'][0]}", file=sys.stderr)


def verdicts(settings: CompareSettings, numbers: Numbers) -> list[Row]:
    ran = {run.protocol for run in settings.runs}
    listed = (figure for figure in read_figures() if PAPERS[figure.protocol].always_listed or figure.protocol in ran)
    rows = [_about(figure) | compared(figure, settings.runs, numbers, settings.origins) for figure in listed]
    return rows + [_own(row, printed, numbers, settings.origins) for row, printed in enumerate(settings.own)]


def _own(row: int, printed: PrintedFigure, numbers: Numbers, origins: Origins) -> Row:
    """Compare one of the user's figures. The user vouches that the set-up is the paper's."""
    protocol, model, dataset, condition, metric = printed.id.split("/")
    value, scale, number = Decimal(printed.value), 100 if printed.unit == "percent" else 1, numbers.get(printed.id)
    is_rate = "accuracy" in metric and not metric.startswith("delta") and 0 <= value <= scale
    names = {"model": model, "dataset": dataset, "metric": f"{protocol}: {condition}/{metric}"}
    ours = Counterpart([condition], metric, scale=scale, is_rate=is_rate)
    figure = Figure(protocol=OWN, row=row, printed=value, source=printed.source, ours=ours, **names)
    if number is None:
        hint = "".join(f"; the nearest is {name}" for name in get_close_matches(printed.id, numbers, n=1))
        return _about(figure) | {"verdict": "not run", "reasons": [f"this study has no number {printed.id}{hint}"]}
    about = _about(figure) | {"ids": [printed.id]}
    if number["undefined"]:
        return about | {"verdict": "not run", "reasons": [f"{printed.id} is undefined: {number['undefined']}"]}
    ends = {name: None if number[name] is None else scale * number[name] for name in ("ci_low", "ci_high")}
    shown: Row = about | ends | {"ours": scale * number["value"], "n": number["n"]}
    found: Row = shown | _verdict(figure, shown, [number], origins.get(model), numbers)
    if found["verdict"] != "reproduced" and number["n_failed"] > _asked(number) / 100:
        return shown | {"verdict": "not comparable", "reasons": ["items: more than 1% failed"]}
    if found["verdict"] == "differs" and scale == 100 and abs(value) <= 1 < abs(shown["ours"]):
        found["reasons"] = [*found["reasons"], "it is read as a percentage; if it is a fraction, set `unit` to plain"]
    return found


def _about(figure: Figure) -> Row:
    nothing: Row = dict.fromkeys(["ours", "ci_low", "ci_high", "n", "tolerance"]) | {"ids": [], "reasons": []}
    printed = f"{'< ' * figure.ours.is_bound}{figure.printed}"
    return vars(figure) | nothing | {"published": printed, "secondary": "secondary" in figure.source}


def compared(figure: Figure, runs: list[PaperRun], numbers: Numbers, origins: Origins | None = None) -> Row:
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
    origin, *others = {(origins or {}).get(run.model) for run in chosen}
    return shown | _verdict(figure, shown, used, None if others else origin, numbers)


def _verdict(figure: Figure, shown: Row, used: list[Row], origin: Origin | None, numbers: Numbers) -> Row:
    """Judge a comparable figure. The authors' own replies leave no sampling error, unless a model marked them."""
    value, gap = shown["ours"], float(figure.printed) - shown["ours"]
    if origin and abs(gap) <= figure.rounding + 1e-9:
        return {"verdict": "reproduced", "tolerance": figure.rounding}
    # A model is named as "name (id)", and a rule by a word.
    if origin == "authors" and not any((number["judge"] or "").endswith(")") for number in used):
        reasons = ["these are the authors' own replies, so there is no sampling error"]
        if figure.ours.is_rate and len(used) == 1 and (items := round(gap * shown["n"] / figure.ours.scale)):
            noun = "item" if abs(items) == 1 else "items"
            reasons.append(f"ours is {'short' if items > 0 else 'over'} by {abs(items):,} {noun}")
        return {"verdict": "differs", "tolerance": figure.rounding, "reasons": reasons}
    if (error := _repeat_error(figure, used, numbers)) is not None:
        allowed = 1.96 * math.sqrt(2) * error + figure.rounding
        return {
            "verdict": "consistent" if abs(gap) <= allowed else "differs",
            "tolerance": allowed,
            "reasons": [REPEATED],
        }
    low, high = (value if shown[end] is None else shown[end] for end in ("ci_low", "ci_high"))
    allowed = tolerance(figure, value, low, high, shown["n"])
    return {"verdict": "consistent" if abs(gap) <= allowed else "differs", "tolerance": allowed}


def _repeat_error(figure: Figure, used: list[Row], numbers: Numbers) -> float | None:
    """Return the standard error of one run on these very items, if every number behind the figure was repeated.

    It needs a mean over the same items in each run, which Fix and Break are not.
    """
    errors = [numbers[name]["value"] for number in used if (name := number["id"] + REPEAT_SE) in numbers]
    is_mean = figure.ours.over_conditions == "mean" and figure.ours.over_models == "mean"
    if len(errors) < len(used) or not is_mean or used[0]["metric"] in ("fix", "break"):
        return None
    return figure.ours.scale * math.hypot(*errors) / len(errors)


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
        return numbers.get(start + run.metrics.get(metric, metric)) or numbers.get(start + metric)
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
