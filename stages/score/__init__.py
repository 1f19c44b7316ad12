"""Evidence to numbers and curves, for every protocol."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from medrepro.files.atomic import write_text
from medrepro.files.tables import read_table, write_table
from medrepro.pipeline import paths
from schemas.profile import PROFILE
from schemas.results import P_VALUES, Curves, Evidence, Metrics, ScoreSettings
from stages.score.estimates import adjusted, curve_points, estimated
from stages.score.means import dimension_of, dimensions, with_means
from stages.score.names import Name, Row
from stages.score.terms import read_terms

__all__ = ["Name", "Row", "derive", "derive_one", "run"]


def run() -> None:
    numbers, curves = derive(ScoreSettings.read(paths.settings("score")))
    write_table(Metrics, numbers, paths.METRICS)
    write_table(Curves, curves, paths.CURVES)
    values = dict(sorted((number["id"], number["value"]) for number in numbers))
    write_text(paths.FOR_DVC, json.dumps(values, indent=1) + "\n")


def derive(settings: ScoreSettings) -> tuple[list[Row], Iterator[Row]]:
    """Compute the rows of `Metrics` and of `Curves` from the study's evidence."""
    terms = read_terms((file, read_table(Evidence, Path(file))) for file in settings.evidence)
    rows = estimated(with_means(terms) | dimensions(terms, settings.profile), settings.seed)
    tests = {name: rows[name] for name, term in terms.items() if term.sample.estimator in P_VALUES}
    aucs = [name for name, term in terms.items() if term.sample.estimator == "auc" and not rows[name]["undefined"]]
    curves = (point for name in aucs for point in curve_points(name, terms[name].sample))
    return [*rows.values(), *adjusted(tests)], curves


def derive_one(name: Name, evidence: Iterable[tuple[str, pl.DataFrame]], seed: int) -> Row | None:
    """Compute one row of `Metrics` from the evidence that it rests on. Return None if that does not give it."""
    terms = read_terms(evidence)
    if name.protocol == PROFILE:
        return estimated(dimension_of(name, terms), seed).get(name)
    if not name.is_adjusted:
        return estimated({n: some for n, some in with_means(terms).items() if n == name}, seed).get(name)
    tests = estimated({n: [term] for n, term in terms.items() if term.sample.estimator in P_VALUES}, seed)
    return next((row for row in adjusted(tests) if row["model"] == name.model), None)
