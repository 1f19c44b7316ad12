"""`python -m stages MODULE ARGUMENT...` runs one stage, and turns a fault that the user can mend into one message."""

import os
import shutil
import sys
from importlib import import_module

from medrepro.errors import MedreproError
from stages import paths


def _run(stage: str, *arguments: str) -> None:
    module = import_module(f"stages.{stage}")
    try:
        module.run(*arguments)
    except BaseException:
        if stage not in ("check", "plan", "render"):
            # An earlier run's numbers would pass for this one's. The DVC cache still holds them.
            paths.METRICS.unlink(missing_ok=True)
            shutil.rmtree(paths.REPORT, ignore_errors=True)
        raise


def main(stage: str, *arguments: str) -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        _run(stage, *arguments)
    except (MedreproError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}. Run `make`, or activate the environment first: source .venv/bin/activate")
    except KeyboardInterrupt:
        sys.exit("Stopped. Finished replies are stored, and `dvc repro` carries on from them.")


if __name__ == "__main__":
    main(*sys.argv[1:])
