"""The `medrepro` command. A study folder holds its own stages, so the work is handed to them."""

import argparse
import os
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(prog="medrepro", description="Work on the study in the current folder.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser(
        "plan", help="list stale stages, calls needed and stored, and blockers, without running anything"
    )
    command = parser.parse_args().command
    if not (Path("params.yaml").is_file() and Path("stages").is_dir()):
        sys.exit("error: this is no study folder. Change to the one that holds params.yaml and dvc.yaml.")
    os.execv(sys.executable, [sys.executable, "-m", "stages", command])
