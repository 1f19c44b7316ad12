"""`python -m stages MODULE ARGUMENT...` runs one stage, and turns a fault that the user can mend into one message."""

import gc
import os
import shutil
import signal
import sys
import traceback
from importlib import import_module

from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.pipeline.redaction import might_quote_rows, withheld


def run_stage(stage: str, *arguments: str) -> None:
    module = import_module(f"stages.{stage}")
    try:
        module.run(*arguments)
    except BaseException as error:
        if stage.partition(".")[0] not in ("check", "plan", "render", "commands"):
            # An earlier run's numbers would pass for this one's. The DVC cache still holds them.
            for path in (paths.METRICS, paths.CURVES, paths.FOR_DVC, paths.COMPARISON):
                path.unlink(missing_ok=True)
            shutil.rmtree(paths.REPORT, ignore_errors=True)
        if isinstance(error, Exception) and might_quote_rows(stage, error):
            cause = str(error) if isinstance(error, MedreproError) else traceback.format_exc()
            raise MedreproError(f"{stage} failed. {withheld(cause)}") from None
        raise


def main(stage: str, *arguments: str) -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    gc.set_threshold(100_000)  # at the default of 700, a fifth of an import goes to looking for garbage
    try:
        run_stage(stage, *arguments)
        sys.stdout.flush()
    except (MedreproError, OSError) as error:
        if isinstance(error, BrokenPipeError) and stage.partition(".")[0] in ("plan", "commands"):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush fails too
            sys.exit(128 + signal.SIGPIPE)  # `head` or a pager has read enough
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}. Activate the environment that medrepro is installed in, such as .venv.")
    except KeyboardInterrupt:
        sys.exit("Stopped. Finished replies are stored, and `dvc repro` carries on from them.")
    finally:
        gc.freeze()  # or the libraries are searched for garbage once more on the way out


if __name__ == "__main__":
    main(*sys.argv[1:])
