"""DVC's hashing and its cache. DVC is slow to import, so that waits until a study is opened."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from medrepro.errors import MedreproError
from medrepro.pipeline import paths

# MD5 by path from the study's root. A file's listing holds itself, and a missing one's nothing.
Listing = dict[str, str]


class Hasher(Protocol):
    @property
    def cache(self) -> Path: ...

    def listing(self, path: str, root: Path) -> Listing: ...


class DvcHasher:
    """Unless told to `reread`, it trusts DVC's memory of a file whose size and time are the same."""

    def __init__(self, repo: Any, *, reread: bool = False) -> None:
        self._repo, self._reread = repo, reread
        self.cache = Path(repo.cache.local.path)

    def listing(self, path: str, root: Path) -> Listing:
        from dvc_data.hashfile.build import build
        from dvc_data.hashfile.db import HashFileDB

        if not (place := (root / path).absolute()).exists():
            return {}
        store = self._repo.cache.local
        if self._reread and Path(path).parent != paths.SOURCES:  # the user's own files may be a model's weights
            store = HashFileDB(store.fs, store.path)
        elif place.is_dir() and (known := self._remembered(str(place))):
            return {path + file.removeprefix(str(place)): value for file, value in known.items()}
        _, _, built = build(store, str(place), self._repo.fs, "md5", dry_run=True, ignore=self._repo.dvcignore)
        if not place.is_dir():
            return {path: built.hash_info.value}
        return {"/".join([path, *parts]): info.value for parts, _, info in built}

    def _remembered(self, folder: str) -> Listing | None:
        """By absolute path, if DVC remembers every file. Its `build` takes twice as long to say the same."""
        infos, found = {}, {}
        for root, folders, names in os.walk(folder):
            folders[:], names = self._repo.dvcignore(root, folders, names)
            for file in (f"{root}/{name}" for name in names):
                seen = os.stat(file)  # noqa: PTH116
                infos[file] = {"type": "file", "ino": seen.st_ino, "mtime": seen.st_mtime, "size": seen.st_size}
        for file, _, known in self._repo.state.get_many(list(infos), self._repo.fs, infos):
            if known is None or known.name != "md5":
                return None
            found[file] = known.value
        return found


@contextmanager
def open_repo() -> Iterator[Any]:
    from dvc.repo import Repo

    with dvc_errors(), Repo(config={"core": {"no_scm": True}}) as repo:
        yield repo


@contextmanager
def dvc_errors() -> Iterator[None]:
    from dvc.exceptions import DvcException

    try:
        yield
    except DvcException as error:
        raise MedreproError(f"DVC cannot read the study: {' '.join(str(error).split())}") from error
