"""`medrepro upgrade`: move a study to the installed release. It runs no stage, and changes no artifact or reply."""

import argparse
import filecmp
import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.version import InvalidVersion, Version

from medrepro.calls.prompts import OVERRIDES, override_of
from medrepro.cli.init import README, copy_in
from medrepro.cli.plan import print_forecast
from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.files.resources import resource
from medrepro.pipeline import paths
from medrepro.provenance.copied import Copy, is_prompt, read_copy
from medrepro.provenance.lock import LOCK
from medrepro.study.dry_run import Forecast
from medrepro.study.dvc_file import pipeline_text
from medrepro.study.faults import study_faults
from medrepro.study.install import holds_copied_code, installed_version, pinned_version
from medrepro.study.protocols import read_params
from medrepro.study.settings import resolved_models
from reports.claims import counted
from schemas.params import Params

# These would be overwritten, or imported in place of the installed package. If edited, they get this suffix.
_IN_THE_WAY, _KEPT = (paths.PIPELINE, Path("medrepro/__init__.py")), ".before-upgrade"


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser(prog="medrepro upgrade", description="Move this study to the installed release.")
    parser.add_argument("--dry-run", action="store_true", help="say what it would do and cost, and change nothing")
    parser.add_argument(
        "--yes", action="store_true", help="agree to the calls, training and other losses that it lists"
    )
    asked = parser.parse_args(arguments)
    os.environ["HF_HUB_OFFLINE"] = "1"
    old, new = pinned_version(), installed_version()
    if old == new:
        print(f"This study is at medrepro {new} already.")
        return
    with suppress(InvalidVersion):  # any other text in the pin counts as an earlier release
        if Version(old) > Version(new):
            raise MedreproError(
                f"This study is at medrepro {old}, which is later than the installed {new}. Install that."
            )

    copy = read_copy() if holds_copied_code() else Copy([], [], [])
    carried = {file: override_of(str(file)) for file in copy.edited + copy.added if is_prompt(file)}
    print(f"From medrepro {old} to {new}:\n", *_account(copy, carried), sep="\n")
    params = read_params(paths.PARAMS)
    clashes = {file: own for file, own in carried.items() if own.exists() and not filecmp.cmp(file, own, shallow=False)}
    taken = [f"{own}: is in the way of {file}; keep one of them" for file, own in clashes.items()]
    if faults := study_faults(params) + taken:
        raise MedreproError("\n".join(["Nothing was changed, since the study could not run afterwards.", *faults]))
    costs = _costs(_forecast(params, carried), copy)
    print(f"The next run {'; '.join(costs) or 'makes no call and trains nothing'}.")
    if costs and LOCK.is_file() and not paths.RUNS.exists():
        print("If the study ran elsewhere, `dvc pull` first: its replies then count as stored.")
    if asked.dry_run:
        return
    if costs and (LOCK.is_file() or paths.STORE.is_file()) and not (asked.yes or _agreed()):
        raise MedreproError(
            f"Nothing was changed. To agree, run `medrepro upgrade --yes`; to stay, keep medrepro {old}."
        )
    _move(params, copy, carried)
    print(f"The study is now at medrepro {new}. Run it with `medrepro run`, then commit it.")


def _account(copy: Copy, carried: dict[Path, Path]) -> list[str]:
    lines = (
        [f"- {counted(len(copy.unchanged), 'file')} of the old release's own are removed."] if copy.unchanged else []
    )
    for file in copy.edited + copy.added:
        if file in carried:
            lines.append(f"- Your prompt {file} moves to {carried[file]}.")
        elif file in _IN_THE_WAY:
            lines.append(f"- Your {file} is kept as {file}{_KEPT}.")
        else:
            lines.append(
                f"- Your {file} is left untouched{', and no longer runs' if file in copy.changed_code else ''}."
            )
    return [*lines, ""] if lines else []


def _forecast(params: Params, carried: dict[Path, Path]) -> Forecast:
    models = resolved_models(params, offline=True)
    with TemporaryDirectory() as scratch:
        if OVERRIDES.is_dir():
            shutil.copytree(OVERRIDES, scratch / OVERRIDES)
        for file, own in carried.items():
            (scratch / own).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, scratch / own)
        forecast = print_forecast(params, models, scratch / OVERRIDES)
    for blocker in forecast.blockers:
        print(blocker)
    for name in dict.fromkeys(work.model for work in forecast.workloads if work.needed):
        print(*(f"{name}: its engine was mended. {fix.summary}\n" for fix in models[name].fixes), sep="", end="")
    return forecast


def _costs(forecast: Forecast, copy: Copy) -> list[str]:
    """List what the user must agree to, each as the rest of a sentence on the next run."""
    costs = []
    if calls := sum(work.needed for work in forecast.workloads):
        costs.append(f"makes about {counted(calls, 'call')}")
    if forecast.notes:
        costs.append("may make calls that could not be counted")
    if forecast.to_train:
        costs.append(f"trains {', '.join(forecast.to_train)}")
    if copy.changed_code:
        costs.append("leaves out your changes to the code, so its numbers may differ")
    return costs


def _agreed() -> bool:
    try:
        return input("Upgrade? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _move(params: Params, copy: Copy, carried: dict[Path, Path]) -> None:
    """Change the study's files. What tells its version goes last, so an upgrade that is cut short can be run again."""
    for file, own in carried.items():
        own.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, own)
    for file in set(_IN_THE_WAY) & set(copy.edited):
        shutil.copyfile(file, f"{file}{_KEPT}")
    if not (OVERRIDES / "README.md").exists():
        copy_in(f"{OVERRIDES}/README.md", Path())
    for name in (".gitignore", ".dvcignore"):
        present = Path(name).read_text("utf-8").splitlines() if Path(name).exists() else []
        lacking = [line for line in resource(name).read_text("utf-8").splitlines() if line and line not in present]
        write_text(Path(name), "".join(f"{line}\n" for line in present + lacking))
    if Path("README.md") in copy.unchanged:
        shutil.copyfile(README, "README.md")
    gone = {*copy.unchanged, *carried, *({*_IN_THE_WAY} & {*copy.edited})} - {paths.PIPELINE, Path("README.md")}
    for file in gone:
        file.unlink()
    for folder in sorted({folder for file in gone for folder in file.parents[:-1]}, reverse=True):
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        with suppress(OSError):  # it holds a file of the user's
            folder.rmdir()
    write_text(paths.PIN, f"{installed_version()}\n")
    write_text(paths.PIPELINE, pipeline_text(params))
