"""Runs one stage of dvc.yaml."""

import sys
from importlib import import_module
from types import ModuleType

from medrepro.pipeline import paths
from medrepro.pipeline.last_report import keep_report, set_report_aside, whereabouts
from medrepro.pipeline.redaction import redacting


def stage_module(name: str) -> ModuleType:
    return import_module("medrepro.study.check" if name == "check" else f"stages.{name}")


def run_stage(name: str, *arguments: str) -> None:
    module = stage_module(name)
    if name == "check":  # a report that was pulled has no copy yet, and DVC deletes it before `render` runs
        keep_report()
    try:
        with redacting(name, own_messages_safe=name in ("check", "ingest")):
            module.run(*arguments)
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
