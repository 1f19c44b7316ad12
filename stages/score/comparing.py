"""The paired difference of any two numbers, for the findings of the report."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import polars as pl

from medrepro.files.tables import read_where
from medrepro.pipeline import paths
from medrepro.stats.paired import Difference
from schemas.results import Contrast, Evidence, ScoreSettings
from stages.score.contrasts import paired
from stages.score.means import with_means
from stages.score.names import Name
from stages.score.terms import Term, read_terms


class Comparer:
    """It gives what a contrast of the two numbers would, and reads only their evidence."""

    def __init__(self, runs: Iterable[tuple[str, str, str]], seed: int) -> None:
        """`runs` are the study's protocols, data sets and models."""
        self._files = {run: sorted(paths.RUNS.joinpath(*run).rglob("evidence.parquet")) for run in runs}
        self._seed, self._terms = seed, cache(self._read)
        self.difference = cache(self._difference)

    def _difference(self, a: str, b: str) -> Difference | None:
        """Subtract the number with the id `b` from that with the id `a`. Return None if they cannot be paired."""
        ours, theirs = self._terms(a), self._terms(b)
        estimators = [list({term.name: term.sample.estimator for term in side}.values()) for side in (ours, theirs)]
        return paired(ours, theirs, self._seed)[1] if ours and estimators[0] == estimators[1] else None

    def _read(self, number_id: str) -> list[Term]:
        name = Name(*number_id.split("/"))
        files = [str(file) for run, files in self._files.items() if name.rests_on(*run) for file in files]
        wanted = (pl.col("condition") == name.condition) & (pl.col("metric") == name.metric)
        kept = {model: Contrast(a=model, b=model) for *_, model in self._files}  # so that the terms keep their rows
        settings = ScoreSettings(seed=self._seed, evidence=files, contrasts=kept)
        terms = read_terms(((file, read_where(Evidence, Path(file), wanted)) for file in files), settings)
        return with_means(terms).get(name, [])
