"""`medrepro init`: a new study. It holds no code: that stays in the install."""

import argparse
import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.files.config import suggest
from medrepro.files.resources import STUDY_FILES, files_in, resource
from medrepro.pipeline import paths
from medrepro.study.cells import cut_down
from medrepro.study.dvc_file import pipeline_text
from medrepro.study.install import installed_version
from medrepro.study.protocols import read_params

README = resource("medrepro/cli/study_readme.md")
_IDLE_BLOCK = re.compile(r"^\w+: \{models: \[\], datasets: \[\]\}\n", re.MULTILINE)


def run(*arguments: str) -> None:
    studies = {"quick": resource("params.yaml")} | {
        file.stem: file for file in sorted(resource("studies").glob("*.yaml"))
    }
    parser = argparse.ArgumentParser(prog="medrepro init", description="Write a study into a new or empty folder.")
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--study", metavar="NAME", help=f"that study alone, in place of them all: {', '.join(studies)}")
    for option, what in {"--model": "model or adapter", "--dataset": "data set"}.items():
        summary = f"keep only this {what} of the study, and what it needs; give it again for more"
        parser.add_argument(option, metavar="NAME", action="append", default=[], help=summary)
    asked = parser.parse_args(arguments)
    if asked.study is not None and asked.study not in studies:
        raise MedreproError(f"--study: unknown name '{asked.study}', {suggest(asked.study, list(studies))}")
    params = studies[asked.study or "quick"].read_text("utf-8")
    if asked.model or asked.dataset:
        write_study(asked.folder, cut_down(params, asked.model, asked.dataset))
    elif asked.study:
        write_study(asked.folder, _IDLE_BLOCK.sub("", params).rstrip() + "\n", f"studies/recorded/{asked.study}")
    else:
        write_study(asked.folder, params, "studies")
    print(
        f"The {asked.study or 'quick'} study is ready. Run it with: cd {shlex.quote(str(asked.folder))} && medrepro run"
    )


def write_study(folder: Path, params: str, *extras: str) -> None:
    from dulwich.repo import Repo  # slow to import

    require_empty(folder)
    for name in [*STUDY_FILES, *extras]:
        copy_in(name, folder)
    with chdir(folder):
        shutil.copyfile(README, "README.md")
        write_text(paths.PARAMS, params)
        write_text(paths.PIN, f"{installed_version()}\n")
        write_text(paths.PIPELINE, pipeline_text(read_params(paths.PARAMS)))
    # Even inside another repository: DVC refuses to work in a folder that git ignores.
    Repo.init(str(folder)).close()


def copy_in(name: str, folder: Path) -> None:
    """Copy one of medrepro's files or folders to the same path in a study."""
    for file in files_in(name):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(resource(file), folder / file)


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise MedreproError(f"{folder} is in the way. Name a folder that is new or empty.")
