"""In a study with credentialed data, the cause of a failure goes to a private file, and not to the screen."""

import json
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.pipeline import paths


def might_quote_rows(stage: str, error: Exception) -> bool:
    """A server's error may repeat the prompt, and an item's id may be a patient's."""
    if stage.partition(".")[0] in ("check", "plan", "ingest", "commands") and isinstance(
        error, MedreproError | ModuleNotFoundError
    ):
        return False  # their own messages are written not to
    if (conduct := paths.settings("conduct")).is_file():
        return bool(json.loads(conduct.read_bytes())["discreet"])
    return paths.PARAMS.is_file() and b"credentialed" in paths.PARAMS.read_bytes()  # in its `accept` or its `access`


def withheld(cause: str, study: Path = Path()) -> str:
    """Stores the cause, and gives what to say in its place."""
    write_text(study / paths.LAST_ERROR, f"{cause.rstrip()}\n")
    return f"The cause might quote credentialed rows, so it is kept out of logs: read it in {paths.LAST_ERROR}."
