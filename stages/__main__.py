"""`python -m stages MODULE ARGUMENT...` runs one stage, and turns a fault that the user can mend into one message."""

import os
import sys
from importlib import import_module

from medrepro.errors import MedreproError


def main(stage: str, *arguments: str) -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        import_module(f"stages.{stage}").run(*arguments)
    except (MedreproError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}. Run `make`, or activate the environment first: source .venv/bin/activate")
    except KeyboardInterrupt:
        sys.exit("Stopped. Finished replies are stored, and `dvc repro` carries on from them.")


if __name__ == "__main__":
    main(*sys.argv[1:])
