"""Samples to values, intervals, p-values and curves."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from medrepro.files.hashing import seed_from
from medrepro.stats import Sample, bonferroni, corrected, estimate, permutation_test, pr_curve, roc_curve, why_undefined
from medrepro.stats.bootstrap import clusters_of
from schemas.results import BONFERRONI, BY_LABELS, P_VALUES, PAIRED
from stages.score.names import Name, Row
from stages.score.terms import Term


def estimated(numbers: Mapping[Name, list[Term]], study_seed: int) -> dict[Name, Row]:
    seed = seed_from(study_seed)  # one seed: equal evidence, equal intervals
    return {name: name.columns() | _number(some, seed) for name, some in numbers.items()}


def _number(terms: list[Term], seed: int) -> Row:
    samples = [term.sample for term in terms]
    undefined = next((term.undefined for term in terms if term.undefined), None)
    value, low, high = (None, None, None) if undefined else _value_and_interval(samples, seed)
    if value is None and not undefined and samples[0].estimator in BY_LABELS:
        undefined = corrected.STATISTICS[samples[0].estimator].undefined
    elif value is None and not undefined:
        # The tasks of a dimension differ in their estimators.
        at_fault = next((sample for sample in samples[:-1] if estimate([sample], seed) is None), samples[-1])
        undefined = why_undefined("auc_difference" if at_fault.estimator in PAIRED else at_fault.estimator)
    is_mean = len({term.name for term in terms}) > 1
    return described(terms) | {
        "value": value,
        "ci_low": low,
        "ci_high": high,
        "undefined": f"a part of this mean is undefined: {undefined}" if undefined and is_mean else undefined,
    }


def described(terms: Sequence[Term]) -> Row:
    """Name a number's judge, and count its items. Over repeats, a count is the mean of the runs, rounded up."""
    runs = defaultdict(list)
    for term in terms:
        runs[term.name].append(term)

    def total(count: str) -> int:
        return sum(math.ceil(sum(getattr(term, count) for term in own) / len(own)) for own in runs.values())

    return {
        "judge": ", ".join(dict.fromkeys(term.judge for term in terms if term.judge)) or None,
        "n": total("scored"),
        "n_failed": total("failed"),
        "n_unreadable": total("unreadable"),
        "n_clusters": len(clusters_of([term.sample for term in terms])),
    }


def _value_and_interval(samples: list[Sample], seed: int) -> tuple[float | None, float | None, float | None]:
    first = samples[0]
    if first.estimator in P_VALUES and first.rival is not None:
        groups = first.clusters if first.estimator == "permutation_clusters" else None
        test = permutation_test(first.truth, first.value, first.rival, groups, seed=seed)
        return test.p if test else None, None, None
    result = corrected.estimate(first, seed) if first.estimator in BY_LABELS else estimate(samples, seed)
    return (result.value, result.low, result.high) if result else (None, None, None)


def adjusted(tests: dict[Name, Row]) -> Iterator[Row]:
    """Yield each p-value's Bonferroni correction over the models that have a p-value of the same name."""
    families = defaultdict(list)
    for name, row in tests.items():
        if row["value"] is not None:
            families[name._replace(model="")].append(name)
    corrected = {
        name: result.p
        for family in families.values()
        for name, result in zip(family, bonferroni([tests[name]["value"] for name in family]), strict=True)
    }
    for name, row in tests.items():
        yield row | name.suffixed(BONFERRONI).columns() | {"value": corrected.get(name)}


def curve_points(name: Name, sample: Sample) -> Iterator[Row]:
    for kind, curve in (("roc", roc_curve), ("pr", pr_curve)):
        for point, (x, y) in enumerate(curve(sample.truth, sample.value) or []):
            yield {"id": "/".join(name), "kind": kind, "point": point, "x": x, "y": y}
