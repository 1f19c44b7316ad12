"""Runs one stage of dvc.yaml."""

import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from medrepro.pipeline import paths
from medrepro.pipeline.last_report import keep_report, set_report_aside, whereabouts
from medrepro.pipeline.passes import repeats, setting, with_prompts
from medrepro.pipeline.redaction import redacting
from schemas.replies import CallPolicy, Passes


def stage_module(name: str) -> ModuleType:
    return import_module("medrepro.study.check" if name == "check" else f"stages.{name}")


def passes_of(name: str, arguments: Sequence[str]) -> Passes:
    known = CallPolicy.read(paths.POLICY).passes if arguments and name != "ingest" else {}
    return known.get(" ".join([name, *arguments]), Passes())


def run_passes(name: str, arguments: Sequence[str], passes: Passes) -> None:
    for repeat in repeats(passes):
        with with_prompts(passes), setting(paths.repeat, repeat):
            stage_module(name).run(*arguments)


def run_stage(name: str, *arguments: str) -> None:
    if name == "check":  # a report that was pulled has no copy yet, and DVC deletes it before `render` runs
        keep_report()
    try:
        with redacting(name, own_messages_safe=name in ("check", "ingest")):
            run_passes(name, arguments, passes_of(name, arguments))
    except BaseException:
        if name not in ("check", "render"):
            # An earlier run's numbers would pass for this one's. The DVC cache still holds them.
            for path in (paths.METRICS, paths.CURVES, paths.FOR_DVC, paths.COMPARISON):
                path.unlink(missing_ok=True)
            set_report_aside()
        if name != "check" and (where := whereabouts()):
            print(where, file=sys.stderr)
        raise
    if name == "render":
        keep_report()
