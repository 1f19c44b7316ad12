"""Which stages `dvc repro` would run.

`dvc status` is not enough: after an edit to params.yaml it shows only `check`, whose outputs are not yet rewritten.
"""

from collections.abc import Mapping
from graphlib import TopologicalSorter
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.repo import Repo

from medrepro.errors import MedreproError
from medrepro.files.config import Config
from schemas.params import Params
from stages.check.links import wanted_links


def stale_stages(params: Params, settings: Mapping[Path, Config]) -> dict[str, str]:
    """In running order, each with its reason."""
    rewritten = {path for path, values in settings.items() if not values.is_in(path)}
    rewritten |= {link.place for link in wanted_links(params) if not link.is_made()}
    try:
        with Repo(config={"core": {"no_scm": True}}) as repo:
            status = repo.status()
            graph = repo.index.graph
            before = {stage.addressing: {earlier.addressing for earlier in graph[stage]} for stage in graph}
            inputs = {stage.addressing: {Path(dep.def_path) for dep in stage.deps} for stage in graph}
    except DvcException as error:
        raise MedreproError(f"DVC cannot read the pipeline: {error}") from error

    stale: dict[str, str] = {}
    for name in TopologicalSorter(before).static_order():
        if name in status:
            stale[name] = "not yet run, or its inputs or outputs changed"
        elif inputs[name] & rewritten:
            stale[name] = "its settings changed"
        elif earlier := sorted(before[name] & set(stale) - {"check"}):
            stale[name] = f"if {earlier[0]} gives something new"
    return stale
