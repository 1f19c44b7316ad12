"""The files that dvc.lock vouches for, found without importing DVC, which would slow `check` down."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from medrepro.errors import MedreproError
from medrepro.files.hashing import file_digest, md5
from medrepro.pipeline import paths

# MD5 by path from the study's root. A file's listing holds itself, and a missing one's nothing.
Listing = dict[str, str]

# A paper's lock has 15,000 lines, which take DVC's own parser seconds. This one leaves every value as text.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_CACHE = Path(".dvc/cache/files/md5")


def stages_in(text: bytes, name: str) -> dict[str, Any]:
    """Return the entries under `stages` of a dvc.lock or a dvc.yaml."""
    try:
        return dict(yaml.load(text, _LOADER)["stages"])
    except (yaml.YAMLError, AttributeError, RecursionError, KeyError, TypeError, ValueError) as error:
        raise MedreproError(f"{name} is not a YAML file with `stages`. Mend it, or restore it from git.") from error


def hash_of(path: str, listing: Listing) -> str:
    """Return what dvc.lock would hold for that file or folder."""
    if path in listing:
        return listing[path]
    entries = [{"md5": value, "relpath": file[len(path) + 1 :]} for file, value in sorted(listing.items())]
    return f"{md5(json.dumps(entries).encode())}.dir"


class LockedFiles:
    """The outputs in a study's dvc.lock, with those of stages that the study has since dropped."""

    def __init__(self, study: Path = Path()) -> None:
        self._study = study

    def copy_of(self, file: Path) -> Path | None:
        """Return the file if its stage wrote it so, or else the DVC cache's copy of what the stage wrote, or None."""
        if not (self._study / paths.PIPELINE).exists():  # its stages are run by hand, so there is no lock to match
            return file
        name = file.relative_to(self._study).as_posix()
        for out, value in self._outputs:
            if f"{name}/".startswith(f"{out}/") and (written := self._listing(out, value).get(name)):
                return file if _has_hash(file, written) else self._cached(written)
        return None

    def is_intact(self, file: Path) -> bool:
        return self.copy_of(file) == file

    @cached_property
    def _outputs(self) -> list[tuple[str, str]]:
        lock = self._study / paths.LOCK
        stages = stages_in(lock.read_bytes(), str(paths.LOCK)) if lock.is_file() else {}
        return [(out["path"], out.get("md5", "")) for stage in stages.values() for out in stage.get("outs", [])]

    def _listing(self, out: str, value: str) -> Listing:
        """List the files behind a hash. Without the cache, a folder is known only if all of it is unchanged."""
        if not value.endswith(".dir"):
            return {out: value}
        if copy := self._cached(value):
            return {f"{out}/{entry['relpath']}": entry["md5"] for entry in json.loads(copy.read_bytes())}
        files = (file for file in (self._study / out).rglob("*") if file.is_file() and file.name != ".DS_Store")
        listing = {file.relative_to(self._study).as_posix(): file_digest(file, "md5") for file in files}
        return listing if hash_of(out, listing) == value else {}

    def _cached(self, value: str) -> Path | None:
        copy = self._study / _CACHE / value[:2] / value[2:]
        return copy if _has_hash(copy, value.removesuffix(".dir")) else None


def _has_hash(file: Path, value: str) -> bool:
    return file.is_file() and file_digest(file, "md5") == value
