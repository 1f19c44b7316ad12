"""Paired differences between two models, with their p-values."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from medrepro.files.hashing import seed_from
from medrepro.stats.paired import Difference, difference, holm
from schemas.results import AVERAGE, HOLM, P_VALUE, P_VALUES, Contrast
from schemas.review import SUFFIXES
from stages.score.estimates import described
from stages.score.means import Numbers
from stages.score.names import Name, Row
from stages.score.terms import Term, term_of


def contrasted(numbers: Numbers, contrasts: Mapping[str, Contrast], study_seed: int) -> list[Row]:
    """Compute the difference of each number that a contrast's models share, with its two p-values."""
    rows, tests = [], dict[Name, Row]()
    for name, a, b in _shared(numbers, contrasts):
        row, found = paired(a, b, study_seed)
        rows.append(row | name.columns())
        tests[name] = row | {"value": found.p if found else None, "ci_low": None, "ci_high": None}
    families = defaultdict(list)
    for name in (name for name, row in tests.items() if row["value"] is not None):
        families[name.protocol, name.condition, name.metric, name.dataset == AVERAGE].append(name)
    adjusted = dict[Name, float]()
    for family in families.values():
        adjusted |= zip(family, holm([tests[name]["value"] for name in family]), strict=True)
    for name, row in tests.items():
        rows.append(row | name.suffixed(P_VALUE).columns())
        rows.append(row | name.suffixed(HOLM).columns() | {"value": adjusted.get(name)})
    return rows


def _shared(numbers: Numbers, contrasts: Mapping[str, Contrast]) -> Iterator[tuple[Name, list[Term], list[Term]]]:
    for label, contrast in contrasts.items():
        for name in (name for name in numbers if name.model == contrast.a):
            a, b = numbers[name], numbers.get(name._replace(model=contrast.b), [])
            tasks = [{term.name._replace(model="") for term in side} for side in (a, b)]
            if tasks[0] == tasks[1] and a[0].sample.estimator not in P_VALUES and not name.metric.endswith(SUFFIXES):
                yield name._replace(model=label), a, b


def paired(a: Sequence[Term], b: Sequence[Term], study_seed: int) -> tuple[Row, Difference | None]:
    """Subtract one number from another, on the items that failed in neither. Return its row, without a name."""
    pairs = [_on_shared_items(one, other) for one, other in _matched(a, b)]
    ours, theirs, both = (list(terms) for terms in zip(*pairs, strict=True))
    undefined = next((term.undefined for term in [*ours, *theirs] if term.undefined), None)
    samples = [[term.sample for term in side] for side in (ours, theirs)]
    found = None if undefined else difference(samples[0], samples[1], seed_from(study_seed))
    values = {"value": found and found.value, "ci_low": found and found.low, "ci_high": found and found.high}
    why = None if found else f"one of its two sides is undefined{f': {undefined}' if undefined else ''}"
    judges = dict.fromkeys(term.judge for term in [*ours, *theirs] if term.judge)
    return described(both) | values | {"undefined": why, "judge": ", ".join(judges) or None}, found


def _matched(a: Sequence[Term], b: Sequence[Term]) -> Iterator[tuple[Term, Term]]:
    """Pair the terms in order. A side that ran once, such as a greedy model, meets each of the other's runs."""
    sides = [defaultdict[Name, list[Term]](list), defaultdict[Name, list[Term]](list)]
    for by_name, terms in zip(sides, (a, b), strict=True):
        for term in terms:
            by_name[term.name].append(term)
    for ours, theirs in zip(*(side.values() for side in sides), strict=True):
        for run in range(max(len(ours), len(theirs))):
            yield ours[run % len(ours)], theirs[run % len(theirs)]


def _on_shared_items(a: Term, b: Term) -> tuple[Term, Term, Term]:
    """Fail on both sides each item that failed on one. The third term counts the items of the two together."""
    assert a.rows is not None
    assert b.rows is not None
    rows = pl.concat([a.rows, b.rows])
    failed = pl.col("item_id").is_in(rows.filter("counted", status="failed")["item_id"].implode())
    rows = rows.with_columns(
        status=pl.when(failed).then(pl.lit("failed")).otherwise("status"), value=pl.when(~failed).then("value")
    )
    parts, repeat = rows.drop_nulls("value")["part"].unique().sort(), max(a.repeat, b.repeat)
    one, other = (term_of(a.name, side, repeat, parts) for side in (rows[: len(a.rows)], rows[len(a.rows) :]))
    return one, other, term_of(a.name, rows.unique(["item_id", "part", "status"], maintain_order=True), repeat, parts)
