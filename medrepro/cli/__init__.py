"""The `medrepro` command. Each subcommand is a module here, with a function `run` that parses its own arguments."""

import argparse
import gc
import os
import signal
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.resources import ROOT

RUN_STUDY_CODE = "--run-study-code"
_COMMANDS = {
    "init": "write a study into a new folder",
    "run": "check params.yaml, bring dvc.yaml in line with it, and run `dvc repro` with these arguments",
    "plan": "list stale stages, calls needed and stored, and blockers, without running anything",
    "batch": "export a served model's next calls as a batch file, or import a batch's answers",
    "audit": "recompute one number, and show the items, replies, models and code behind it",
    "items": "list the question, truth, reply and verdict of each item behind a number",
    "review": "export a sample of a judge's verdicts for raters to label, or import their labels",
    "verify": "check every artifact against the lock file and its schema, and recompute every number",
    "diff": "show which numbers moved since a git revision, and why",
    "match": "hold this run's numbers against a recorded run of the same study, or record it",
    "report": "print where the report is, or write a private copy with examples from all data sets",
    "forget": "drop one model's stored replies, so that the next run asks it again",
    "prompts": "list our prompts, or copy one into the study to edit it",
    "pack": "write the finished study as one zip",
    "replay": "derive a pack's numbers again from its replies, with no model; works in any folder",
    "upgrade": "move a study of an earlier release to this one, after saying what that costs",
    "stage": "run one stage, as dvc.yaml does",
}


def main() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "8")  # or NumPy's idle threads spin for a tenth of a second
    sys.modules.setdefault("hypothesis", None)  # type: ignore[arg-type]  # pandera imports it if it is installed
    gc.set_threshold(1_000_000)  # at the default of 700, a fifth of an import goes to looking for garbage
    # The current folder may be anyone's study, so nothing is imported from it unless it is this very checkout.
    sys.path[:] = [str(ROOT), *(entry for entry in sys.path if Path(entry).resolve() != Path.cwd())]
    try:
        run_command(*sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # `head` or a pager has read enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush fails too
        sys.exit(128 + signal.SIGPIPE)
    except (MedreproError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}. Activate the environment that medrepro is installed in, such as .venv.")
    except KeyboardInterrupt:
        sys.exit("Stopped. Finished replies are stored, and `dvc repro` carries on from them.")
    finally:
        gc.freeze()  # or the libraries are searched for garbage once more on the way out


def run_command(*words: str) -> None:
    from medrepro.pipeline.redaction import redacting

    name, arguments = _parser().parse_args(words[:1]).command, words[1:]
    if name not in ("init", "replay", "stage") and not {"-h", "--help"} & {*arguments}:
        if not Path("params.yaml").is_file():
            raise MedreproError("this is no study folder. Change to the one that holds params.yaml and dvc.yaml.")
        _hand_to_copied_code(name, arguments)
    command = import_module(f"medrepro.cli.{name}")
    with redacting(name, own_messages_safe=True):
        command.run(*arguments)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="medrepro",
        description="Start a study, or work on the one in this folder.",
        epilog=f"The manual is in {ROOT / 'docs'}".replace("%", "%%"),
    )
    parser.add_argument("--version", action="version", version=f"medrepro {version('medrepro')}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _hand_to_copied_code(name: str, arguments: tuple[str, ...]) -> None:
    """Hand `plan`, `pack` and `report --private` to a study's own copy of the code, until the study is upgraded."""
    from medrepro.study.install import holds_copied_code

    trusted = name in ("audit", "verify") and RUN_STUDY_CODE in arguments
    if holds_copied_code() and (trusted or name in ("plan", "pack") or (name == "report" and arguments)):
        if name == "report":
            import_module("medrepro.cli.report").require_offerable()
        print("This study runs its own copy of medrepro 0.1.0, until you run `medrepro upgrade`.", file=sys.stderr)
        module, rest = "plan" if name == "plan" else f"commands.{name}", [a for a in arguments if a != RUN_STUDY_CODE]
        os.execv(sys.executable, [sys.executable, "-m", "stages", module, *rest])
