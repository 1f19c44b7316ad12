"""A finished study as polars frames, for a notebook."""

import os
from contextlib import chdir
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from medrepro.errors import MedreproError
from medrepro.files.tables import read_table
from medrepro.pipeline import paths
from medrepro.provenance.current import require_current
from medrepro.provenance.items import evidence_of, item_table, only_wrong
from medrepro.provenance.numbers import run_of
from medrepro.provenance.workspace import open_workspace
from medrepro.study.gates import credentialed
from medrepro.study.protocols import read_params
from schemas.results import Metrics, ScoreSettings
from stages.score import Name


@dataclass(frozen=True)
class Study:
    """`numbers` has a row per number, with the columns of metrics.parquet."""

    folder: Path
    numbers: pl.DataFrame = field(repr=False)
    _settings: ScoreSettings = field(repr=False)
    _lock: bytes = field(repr=False)

    def items(self, number_id: str, *, wrong: bool = False, private: bool = False) -> pl.DataFrame:
        """Return a row for each item behind a number, or for those that count against the model.

        Credentialed rows are given only with `private`.
        """
        ids = self.numbers["id"].to_list()
        if number_id not in ids:
            nearest = "".join(f" The nearest is {name}." for name in get_close_matches(number_id, ids, n=1, cutoff=0))
            raise MedreproError(f"The study has no number {number_id!r}.{nearest}")
        with chdir(self.folder):
            if paths.LOCK.read_bytes() != self._lock:
                raise MedreproError(f"{self.folder} has run since it was loaded. Load it again.")
            evidence = evidence_of(Name(*number_id.split("/")), ids, self._settings)
            params, runs = read_params(paths.PARAMS), list(map(run_of, evidence))
            quoted = {name for run in runs for name in (run.dataset, params.trained_on.get(run.model))}
            if not private and (guarded := [name for name in credentialed(params) if name in quoted]):
                raise MedreproError(
                    f"These items may quote {guarded[0]}, which is credentialed. To see them, add --private "
                    "(in Python, private=True), and keep the result where its terms allow."
                )
            items = item_table(evidence)
        return only_wrong(items, number_id) if wrong else items


def load(folder: str | os.PathLike[str] = ".") -> Study:
    """Open a study whose numbers are up to date. It runs none of the study's own code, and changes nothing."""
    home = Path(folder).expanduser().resolve()
    if not (home / paths.PARAMS).is_file():
        raise MedreproError(f"{home} is no study folder: it has no {paths.PARAMS}.")
    with chdir(home):
        require_current(with_report=False)
        with open_workspace() as workspace:
            score = workspace.lock.writer(paths.METRICS)
            assert score
            settings = workspace.score_settings(score)
        return Study(home, read_table(Metrics, paths.METRICS), settings, paths.LOCK.read_bytes())
