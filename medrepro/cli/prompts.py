"""`medrepro prompts`: the prompts that a study can override, and a copy of one to start from."""

import argparse
from difflib import get_close_matches
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.files.resources import resource
from medrepro.study.prompts import our_prompts


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser(prog="medrepro prompts", description="List our prompts, or copy one to edit it.")
    parser.add_argument("path", metavar="PATH", nargs="?", type=Path, help="one of the listed paths")
    path, ours = parser.parse_args(arguments).path, our_prompts()
    if path is None:
        print(*(f"{each}  (overridden)" if each.exists() else each for each in ours), sep="\n")
    elif path not in ours:
        (nearest,) = get_close_matches(str(path), list(map(str, ours)), n=1, cutoff=0)
        raise MedreproError(f"{path} is none of our prompts. The nearest is {nearest}.")
    elif path.exists():
        raise MedreproError(f"{path} is there already. Delete it to go back to ours.")
    else:
        write_text(path, resource(ours[path]).read_text("utf-8"))
        print(f"Wrote {path}. The study now uses it in place of ours.")
