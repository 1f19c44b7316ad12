"""Files as DVC hashes them, in the workspace and in its cache."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc_data.hashfile.build import build
from dvc_data.hashfile.db import HashFileDB

from medrepro.errors import MedreproError
from medrepro.files.hashing import md5
from medrepro.pipeline import paths
from medrepro.provenance.lock import Lock
from medrepro.study.locked import Listing, hash_of


def differences(before: Listing, after: Listing) -> dict[str, str]:
    return {
        file: "extra" if file not in before else "missing" if file not in after else "changed"
        for file in sorted(before.keys() | after.keys())
        if before.get(file) != after.get(file)
    }


class Files:
    """Unless told to `reread`, it trusts DVC's memory of a file whose size and time are the same."""

    def __init__(self, repo: Repo, *, reread: bool) -> None:
        self.repo, self._reread = repo, reread
        self._listings: dict[tuple[Path, str], Listing] = {}
        self._hashes: dict[tuple[Path, str], str | None] = {}
        self._recorded: dict[tuple[str, str], Listing | None] = {}

    def listing(self, path: str, root: Path = Path()) -> Listing:
        if (root, path) not in self._listings:
            self._listings[root, path] = self._list(path, (root / path).absolute())
        return self._listings[root, path]

    def _list(self, path: str, place: Path) -> Listing:
        if not place.exists():
            return {}
        store = self.repo.cache.local
        if self._reread and Path(path).parent != paths.SOURCES:  # the user's own files may be a model's weights
            store = HashFileDB(store.fs, store.path)
        _, _, built = build(store, str(place), self.repo.fs, "md5", dry_run=True, ignore=self.repo.dvcignore)
        if not place.is_dir():
            return {path: built.hash_info.value}
        return {"/".join([path, *parts]): info.value for parts, _, info in built}

    def hash(self, path: str, root: Path = Path()) -> str | None:
        if (root, path) not in self._hashes:
            self._hashes[root, path] = hash_of(path, self.listing(path, root)) if (root / path).exists() else None
        return self._hashes[root, path]

    def cached(self, value: str) -> Path | None:
        """Return the DVC cache's copy of what has this hash, if it is there and whole."""
        copy = Path(self.repo.cache.local.path, value[:2], value[2:])
        return copy if copy.is_file() and md5(copy.read_bytes()) == value.removesuffix(".dir") else None

    def recorded(self, path: str, value: str) -> Listing | None:
        """List the files behind a hash in dvc.lock, or give None for a folder that neither cache nor workspace has."""
        if not value.endswith(".dir"):
            return {path: value}
        if (path, value) not in self._recorded:
            listing = None
            if copy := self.cached(value):
                listing = {f"{path}/{entry['relpath']}": entry["md5"] for entry in json.loads(copy.read_bytes())}
            elif self.hash(path) == value:
                listing = self.listing(path)
            self._recorded[path, value] = listing
        return self._recorded[path, value]

    def written(self, lock: Lock, path: str) -> str | None:
        """Return the hash that an output, or a file in one, had when its stage last ran."""
        if (found := lock.output(path)) is None:
            return None
        stage, out = found
        return stage.outs[out] if out == path else (self.recorded(out, stage.outs[out]) or {}).get(path)

    def intact(self, lock: Lock, file: str) -> bool:
        """Tell whether a file in the workspace is the one that its stage wrote."""
        found = lock.output(file)
        now = self.listing(found[1]).get(file) if found else None
        return now is not None and now == self.written(lock, file)

    def copy_of(self, lock: Lock, file: str) -> Path | None:
        """Find a copy of a file as that lock's stage wrote it, in the workspace or in the cache."""
        if (value := self.written(lock, file)) is None:
            return None
        return Path(file) if self.hash(file) == value else self.cached(value)


@contextmanager
def open_files(*, reread: bool = False) -> Iterator[Files]:
    try:
        with Repo(config={"core": {"no_scm": True}}) as repo:
            yield Files(repo, reread=reread)
    except DvcException as error:
        cause = " ".join(str(error).split())
        raise MedreproError(
            f"DVC cannot read the study: {cause}. If params.yaml changed, run `medrepro run`."
        ) from error
