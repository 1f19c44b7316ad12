"""How far a number varies between the repeats of a study."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from medrepro.stats.bootstrap import kind_of
from schemas.results import REPEAT_SD, REPEAT_SE
from stages.score.names import Name, Row
from stages.score.terms import Term


def spreads(numbers: Mapping[Name, Sequence[Term]], rows: Mapping[Name, Row]) -> Iterator[Row]:
    """Yield the standard deviation of each repeated number's runs and, for a mean over items, its standard error."""
    for name, terms in numbers.items():
        runs = defaultdict(list)
        for term in terms:
            runs[term.repeat].append(term)
        if len(runs) == 1 or rows[name]["value"] is None:
            continue
        row = rows[name] | {"ci_low": None, "ci_high": None}
        values = [_value(own, runs[1]) for own in runs.values()]
        yield row | name.suffixed(REPEAT_SD).columns() | {"value": statistics.stdev(values)}
        if all(term.sample.estimator in ("rate", "difference") for term in terms):
            yield row | name.suffixed(REPEAT_SE).columns() | {"value": _standard_error(terms)}


def _value(terms: Sequence[Term], first: Sequence[Term]) -> float:
    """Return a number's value in one run. A part of a mean that was not repeated stands as it was in the first."""
    samples = {term.name: term.sample for term in [*first, *terms]}.values()
    return statistics.fmean(kind_of([sample]).point(sample) or 0 for sample in samples)


def _standard_error(terms: Sequence[Term]) -> float:
    """Estimate the standard error of one run on these very items, from each item's variance between the repeats."""
    by_name = defaultdict(list)
    for term in terms:
        assert term.rows is not None
        by_name[term.name].append(term.rows.drop_nulls("value"))
    variances = []
    for runs in by_name.values():
        items = pl.concat(runs).group_by("item_id").agg(pl.col("value").var())["value"].drop_nulls()
        variances.append(statistics.fmean(items) / statistics.fmean(map(len, runs)) if len(items) else 0)
    return math.sqrt(math.fsum(variances)) / len(variances)
