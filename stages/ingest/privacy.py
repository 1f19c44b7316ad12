"""Keeps what credentialed rows hold off the screen, whatever goes wrong while they are read."""

import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError

_WITHHELD = "Details are withheld, as the data is credentialed."


@contextmanager
def withholding(dataset: str) -> Iterator[None]:
    """Only our own messages pass, without their details. Libraries quote values in both errors and warnings."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ContentError as error:
        raise MedreproError(f"{error.cause}. {_WITHHELD}" if error.detail else error.cause) from None
    except MedreproError as error:
        raise error from None
    except ModuleNotFoundError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = error.strerror if isinstance(error, OSError) and error.errno else type(error).__name__
        where = f"{Path(frame.filename).name}, line {frame.lineno}"
        raise MedreproError(f"{dataset}: ingest stopped in {where}: {cause}. {_WITHHELD}") from None
