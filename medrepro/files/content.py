"""Files that come from outside: how large they may be, and faults that keep their content apart from their cause."""

import stat
from pathlib import Path

from medrepro.errors import MedreproError

MAX_IMAGE_BYTES = 512 << 20
MAX_TABLE_BYTES = 256 << 20
MAX_NESTING = 32
MAX_EXPANSION = 200  # of an archive


class ContentError(MedreproError):
    """`cause` quotes nothing from the file, so it can be shown for restricted data too. `detail` may quote it."""

    def __init__(self, cause: str, detail: str = "") -> None:
        self.cause, self.detail = cause, detail.encode(errors="replace").decode()
        super().__init__(f"{cause} ({self.detail})" if detail else cause)


def require_size(what: str, size: int, limit: int, detail: str = "") -> None:
    if size > limit:
        raise ContentError(f"{what} is over the limit of {limit >> 20} MiB", detail)


def read_limited(path: Path, limit: int, what: str, detail: str = "") -> bytes:
    """`what` stands for the file in a fault's cause."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device may never end
            raise ContentError(f"{what} is not a file", detail)
        require_size(what, status.st_size, limit, detail)
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError) as error:
        raise ContentError(f"{what} is missing", detail) from error
    except OSError as error:
        raise ContentError(f"{what} cannot be read: {error.strerror}", detail) from error
