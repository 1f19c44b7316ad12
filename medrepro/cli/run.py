"""`medrepro run`: `dvc repro`, after the steps that DVC cannot take itself."""

import os
import sys
from pathlib import Path

from medrepro.calls.prompts import OVERRIDES
from medrepro.cli.init import copy_in
from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.pipeline import paths
from medrepro.study.dvc_file import outdated, pipeline_text
from medrepro.study.gates import remote_faults
from medrepro.study.install import forget_another_install, require_pinned_version
from medrepro.study.prompts import prompt_faults
from medrepro.study.protocols import own_code, read_params, unknown_protocols


def run(*arguments: str) -> None:
    if not {"-h", "--help"} & {*arguments}:
        prepare()
    # Stages start the first `python` on PATH, which must be this one even if its environment is not active.
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    sys.stdout.flush()
    os.execve(sys.executable, [sys.executable, "-P", "-m", "dvc", "repro", *arguments], os.environ | {"PATH": path})


def prepare() -> None:
    """Check the form of params.yaml, and bring dvc.yaml in line. DVC's own errors there do not say what to mend."""
    require_pinned_version()
    params = read_params(paths.PARAMS)
    missing = (f"there is no file at {file}" for file in own_code(params) if not file.is_file())
    # Before dvc.yaml changes: with no `row_remote`, it would let `dvc push` send credentialed rows anywhere.
    faults = [*(list(unknown_protocols(params)) or missing), *remote_faults(params)]
    if faults := [*(f"{paths.PARAMS}: {fault}" for fault in faults), *prompt_faults(params)]:
        raise MedreproError("\n".join(faults))
    if not OVERRIDES.exists():
        copy_in(f"{OVERRIDES}/README.md", Path())
    if changed := outdated(params):
        write_text(paths.PIPELINE, pipeline_text(params))
        print(f"Brought {paths.PIPELINE} in line with {paths.PARAMS}, in: {', '.join(changed)}.")
    forget_another_install()
