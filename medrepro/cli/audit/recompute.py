"""One number from its evidence again, reading no other number's rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path

import polars as pl

from medrepro.files.tables import read_table
from medrepro.provenance.lock import LockedStage
from medrepro.provenance.numbers import run_of
from medrepro.provenance.tables import reading, scan
from medrepro.provenance.workspace import Workspace
from schemas.results import Evidence, ScoreSettings
from stages.score import Name, Row, derive_one


@dataclass(frozen=True)
class Recomputed:
    number: Row | None
    settings: ScoreSettings
    evidence: dict[str, pl.DataFrame]  # its rows, by file


def recompute(workspace: Workspace, score: LockedStage, name: Name, ids: Iterable[str]) -> Recomputed:
    settings = workspace.score_settings(score)
    tasks = name.sources(ids, settings)
    wanted = {file: [task for task in tasks if task.rests_on(*run_of(file))] for file in settings.evidence}
    found = {file: _rows(workspace, file, own) for file, own in wanted.items() if own}
    evidence = {file: rows for file, rows in found.items() if len(rows)}
    return Recomputed(derive_one(name, evidence.items(), settings), settings, evidence)


def _rows(workspace: Workspace, file: str, names: list[Name]) -> pl.DataFrame:
    wanted = ((pl.col("condition") == name.condition) & (pl.col("metric") == name.metric) for name in names)
    with reading(file):
        # A file that is as its stage wrote it was validated then.
        whole = scan(file) if workspace.files.intact(workspace.lock, file) else read_table(Evidence, Path(file)).lazy()
        return whole.filter(reduce(or_, wanted)).collect()
