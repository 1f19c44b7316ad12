"""The stages that the installed dvc.yaml gives for some params. DVC expands and orders them, and runs none."""

import shlex
import shutil
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from tempfile import TemporaryDirectory

from dvc.repo import Repo
from ruamel.yaml import YAML

import stages
from medrepro.pipeline import paths
from schemas.params import Params

PIPELINE = Path(stages.__path__[0]).with_name("dvc.yaml")


@dataclass(frozen=True)
class Step:
    name: str
    module: str
    arguments: list[str]
    deps: list[Path]


def steps(params: Params) -> list[Step]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / ".dvc").mkdir()
        shutil.copyfile(PIPELINE, folder / PIPELINE.name)
        YAML(typ="safe").dump(params.model_dump(mode="json"), folder / paths.PARAMS)
        with Repo(scratch, config={"core": {"no_scm": True, "site_cache_dir": str(folder / ".dvc/site")}}) as repo:
            graph, found = repo.index.graph, []
            for stage in TopologicalSorter({stage: list(graph[stage]) for stage in graph}).static_order():
                module, *arguments = shlex.split(stage.cmd.partition("python -m stages ")[2])
                found.append(Step(stage.addressing, module, arguments, [Path(dep.def_path) for dep in stage.deps]))
    return found
