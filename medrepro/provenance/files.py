"""Files as DVC hashes them, in the workspace and in its cache."""

import hashlib
import json
from pathlib import Path

from medrepro.provenance.hasher import Hasher, Listing
from medrepro.provenance.lock import Lock


def md5(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def hash_of(path: str, listing: Listing) -> str:
    """What dvc.lock would hold for that file or folder."""
    if path in listing:
        return listing[path]
    entries = [{"md5": value, "relpath": file[len(path) + 1 :]} for file, value in sorted(listing.items())]
    return f"{md5(json.dumps(entries).encode())}.dir"


def differences(before: Listing, after: Listing) -> dict[str, str]:
    return {
        file: "extra" if file not in before else "missing" if file not in after else "changed"
        for file in sorted(before.keys() | after.keys())
        if before.get(file) != after.get(file)
    }


class Files:
    def __init__(self, hasher: Hasher) -> None:
        self._hasher = hasher
        self._listings: dict[tuple[Path, str], Listing] = {}
        self._hashes: dict[tuple[Path, str], str | None] = {}
        self._recorded: dict[tuple[str, str], Listing | None] = {}

    def listing(self, path: str, root: Path = Path()) -> Listing:
        if (root, path) not in self._listings:
            self._listings[root, path] = self._hasher.listing(path, root)
        return self._listings[root, path]

    def hash(self, path: str, root: Path = Path()) -> str | None:
        if (root, path) not in self._hashes:
            self._hashes[root, path] = hash_of(path, self.listing(path, root)) if (root / path).exists() else None
        return self._hashes[root, path]

    def cached(self, value: str) -> Path | None:
        """The cache's copy of what has that hash, if it is there and whole."""
        copy = self._hasher.cache / value[:2] / value[2:]
        return copy if copy.is_file() and md5(copy.read_bytes()) == value.removesuffix(".dir") else None

    def recorded(self, path: str, value: str) -> Listing | None:
        """The files behind a hash in dvc.lock. None for a folder that neither the cache nor the workspace has."""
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
        """The hash of an output, or of a file in one, when its stage last ran."""
        if (found := lock.output(path)) is None:
            return None
        stage, out = found
        return stage.outs[out] if out == path else (self.recorded(out, stage.outs[out]) or {}).get(path)

    def intact(self, lock: Lock, file: str) -> bool:
        """Whether a file in the workspace is the one that its stage wrote."""
        found = lock.output(file)
        now = self.listing(found[1]).get(file) if found else None
        return now is not None and now == self.written(lock, file)

    def copy_of(self, lock: Lock, file: str) -> Path | None:
        """Where a file is to be had as that lock's stage wrote it."""
        if (value := self.written(lock, file)) is None:
            return None
        return Path(file) if self.hash(file) == value else self.cached(value)
