"""In a study with credentialed data, the cause of a failure goes to a private file, and not to the screen."""

import json
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.pipeline import paths


@contextmanager
def redacting(what: str, *, own_messages_safe: bool) -> Iterator[None]:
    """Withhold an error that might quote a row: a server's may repeat the prompt, and an item's id may be a patient's.

    `own_messages_safe` says that this code's own messages are written to quote none.
    """
    try:
        yield
    except Exception as error:
        safe = own_messages_safe and isinstance(error, MedreproError | ModuleNotFoundError | BrokenPipeError)
        if safe or not _has_credentialed_data():
            raise
        cause = str(error) if isinstance(error, MedreproError) else traceback.format_exc()
        raise MedreproError(f"{what} failed. {withheld(cause)}") from None


def _has_credentialed_data() -> bool:
    if paths.POLICY.is_file():
        return bool(json.loads(paths.POLICY.read_bytes())["approved"])
    return paths.PARAMS.is_file() and b"credentialed" in paths.PARAMS.read_bytes()  # in its `accept` or its `access`


def withheld(cause: str, study: Path = Path()) -> str:
    """Store the cause of a failure, and return what to say in its place."""
    write_text(study / paths.LAST_ERROR, f"{cause.rstrip()}\n")
    return f"The cause might quote credentialed rows, so it is kept out of logs: read it in {paths.LAST_ERROR}."
