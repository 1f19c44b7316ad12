"""`python -m medrepro` is the `medrepro` command. The stages of dvc.yaml start this way."""

import sys

if not sys.flags.safe_path:
    del sys.path[0]  # the study, whose own `random.py` must not be taken for Python's

from medrepro.cli import main

main()
