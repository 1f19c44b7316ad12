"""`medrepro stage MODULE ARGUMENT...`: one stage, as dvc.yaml starts it."""

import argparse

from medrepro.errors import MedreproError
from medrepro.pipeline.runner import run_stage
from medrepro.study.install import forget_another_install, require_pinned_version


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser(prog="medrepro stage", description="Run one stage, as dvc.yaml does.")
    parser.add_argument("module")
    parser.add_argument("names", nargs="*")
    asked = parser.parse_args(arguments)
    require_pinned_version()
    if forget_another_install() and asked.module != "check":
        raise MedreproError(
            "Another install of medrepro last checked this study, or it was copied. Run `dvc repro` again, to check it."
        )
    run_stage(asked.module, *asked.names)
