"""Runs the Python files that a study's own detectors and protocols are written in."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from medrepro.errors import MedreproError


def load_own(file: Path, name: str) -> Any:
    """Run a file of the study, and return what it defines under `name`.

    It cannot import the study's other files, so its own hash covers all the study's code that it runs.
    """
    module = sys.modules[f"<{file}>"] = ModuleType(f"<{file}>")  # pydantic and dataclasses look a class's module up
    with own_errors(file):
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    if name not in vars(module):
        raise MedreproError(f"{file} defines no `{name}`.")
    return vars(module)[name]


@contextmanager
def own_errors(file: Path, context: str = "") -> Iterator[None]:
    """Turn an exception in the study's own code into a message that names its file and line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        where = f"{file}, line {lines[-1]}" if lines else str(file)
        lone = isinstance(error, ModuleNotFoundError) and file.with_name(f"{error.name}.py").is_file()
        advice = ". It cannot import the study's other files; move that code into it" if lone else ""
        raise MedreproError(f"{where}{context}: {type(error).__name__}: {error}{advice}") from error
