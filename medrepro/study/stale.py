"""Which stages `dvc repro` would run.

`dvc status` is not enough: it sees the settings and links as `check` last left them, or in a clone not at all. Here
they count as `check` would write them now.
"""

from collections.abc import Mapping
from contextlib import chdir
from graphlib import TopologicalSorter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dvc.dependency import Dependency
from dvc.exceptions import DvcException
from dvc.repo import Repo

from medrepro.errors import MedreproError
from medrepro.files.config import Config
from medrepro.pipeline import paths
from medrepro.pipeline.links import absolute, make_links
from medrepro.study.settings import wanted_links
from schemas.params import Params


def stale_stages(params: Params, settings: Mapping[Path, Config]) -> dict[str, str]:
    """In running order, each with its reason."""
    links = absolute(wanted_links(params))
    try:
        with TemporaryDirectory() as scratch, Repo(config={"core": {"no_scm": True}}) as repo:
            with chdir(scratch):
                make_links(links)
                for path, values in settings.items():
                    values.write(path)
            graph = repo.index.graph
            before = {stage.addressing: {earlier.addressing for earlier in graph[stage]} for stage in graph}
            reasons = {stage.addressing: _reason(stage, Path(scratch)) for stage in graph}
    except DvcException as error:
        raise MedreproError(f"DVC cannot read the pipeline: {error}") from error

    stale: dict[str, str] = {}
    for name in TopologicalSorter(before).static_order():
        if reason := reasons[name]:
            stale[name] = reason
        elif earlier := sorted(before[name] & set(stale) - {"check"}):
            stale[name] = f"if {earlier[0]} gives something new"
    return stale


def _reason(stage: Any, scratch: Path) -> str | None:
    if not all(dep.hash_info for dep in stage.deps):
        return "not yet run"
    for dep in stage.deps:
        path = Path(dep.def_path)
        if path.parent in (paths.CONFIG, paths.SOURCES) or (
            path.parent == paths.ADAPTERS and (scratch / path).exists()
        ):
            if Dependency(stage, str(scratch / path)).get_hash() != dep.hash_info:
                return "its settings changed" if path.parent == paths.CONFIG else f"the files behind {path} changed"
        elif dep.workspace_status():
            return f"{path} changed"
    if stage.changed_stage():
        return "its entry in dvc.yaml changed"
    return "its outputs are missing or changed" if any(out.workspace_status() for out in stage.outs) else None
