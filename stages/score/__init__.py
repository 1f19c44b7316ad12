"""Evidence to numbers and curves, for every protocol."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import polars as pl

from medrepro.files.atomic import write_text
from medrepro.files.tables import read_table, write_table
from medrepro.pipeline import paths
from schemas.profile import PROFILE
from schemas.results import BONFERRONI, HOLM, P_VALUES, Curves, Evidence, Metrics, ScoreSettings
from stages.score.contrasts import contrasted
from stages.score.estimates import adjusted, curve_points, estimated
from stages.score.means import Numbers, dimensions, with_means
from stages.score.names import Name, Row
from stages.score.spread import spreads
from stages.score.terms import read_terms

__all__ = ["Name", "Row", "derive", "derive_one", "run"]


def run() -> None:
    numbers, curves = derive(ScoreSettings.read(paths.settings("score")))
    write_table(Metrics, numbers, paths.METRICS)
    write_table(Curves, curves, paths.CURVES)
    values = dict(sorted((number["id"], number["value"]) for number in numbers))
    write_text(paths.FOR_DVC, json.dumps(values, indent=1) + "\n")


def derive(settings: ScoreSettings, copies: Mapping[str, Path] | None = None) -> tuple[list[Row], Iterator[Row]]:
    """Compute the rows of `Metrics` and of `Curves` from the study's evidence, or from `copies` of its files."""
    files = ((file, read_table(Evidence, copies[file] if copies else Path(file))) for file in settings.evidence)
    terms = read_terms(files, settings)
    numbers = with_means(terms) | dimensions(terms, settings.profile)
    rows = _rows(numbers, settings)
    aucs = [name for name, some in terms.items() if some[0].sample.estimator == "auc" and not rows[name]["undefined"]]
    curves = (point for name in aucs for point in curve_points(name, terms[name][0].sample))
    return [*rows.values(), *contrasted(numbers, settings.contrasts, settings.seed)], curves


def derive_one(name: Name, evidence: Iterable[tuple[str, pl.DataFrame]], settings: ScoreSettings) -> Row | None:
    """Compute one row of `Metrics` from the evidence that it rests on. Return None if that does not give it."""
    terms, measured = read_terms(evidence, settings), name.measured(settings)
    numbers = dimensions(terms, settings.profile) if name.protocol == PROFILE else with_means(terms)
    numbers = {other: some for other, some in numbers.items() if other[-2:] == measured[-2:]}
    if name.model in settings.contrasts:
        if name != measured.suffixed(HOLM):
            numbers = {other: some for other, some in numbers.items() if other.dataset == name.dataset}
        rows = contrasted(numbers, settings.contrasts, settings.seed)
        return next((row for row in rows if row["id"] == "/".join(name)), None)
    if not name.metric.endswith(BONFERRONI):
        numbers = {other: some for other, some in numbers.items() if other == measured}
    return _rows(numbers, settings).get(name)


def _rows(numbers: Numbers, settings: ScoreSettings) -> dict[Name, Row]:
    """Estimate the numbers, and add their corrected p-values and their spread between repeats."""
    rows = estimated(numbers, settings.seed)
    tests = {name: rows[name] for name, some in numbers.items() if some[0].sample.estimator in P_VALUES}
    return rows | {Name(*row["id"].split("/")): row for row in [*adjusted(tests), *spreads(numbers, rows)]}
