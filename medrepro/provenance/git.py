"""Files as a git commit holds them. A study needs no git, and then has no commit."""

import io
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from medrepro.files.hashing import md5
from medrepro.provenance.lock import LOCK, inside
from medrepro.study.locked import Listing


def _git(*arguments: str, given: bytes = b"") -> bytes | None:
    if not shutil.which("git"):
        return None
    done = subprocess.run(["git", "--literal-pathspecs", *arguments], input=given, capture_output=True)
    return None if done.returncode else done.stdout


def _line(*arguments: str) -> str | None:
    return (_git(*arguments) or b"").decode().strip() or None


def commit_of(revision: str) -> str | None:
    """Resolve a revision to a commit id. Only that is passed to git again, so no user's text can be an option."""
    named = _line("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
    return named and _line("rev-parse", "--verify", "--quiet", "--end-of-options", f"{named}^{{commit}}")


def likely_commits() -> list[str]:
    """List the commits that may have made the numbers: HEAD, then the last one to change dvc.lock."""
    if (head := commit_of("HEAD")) is None:
        return []
    return list(dict.fromkeys([head, _line("rev-list", "-1", head, "--", str(LOCK)) or head]))


def content(commit: str, file: Path) -> bytes | None:
    return _git("cat-file", "blob", f"{commit}:./{file}")


def listings(commit: str, paths: Iterable[str]) -> dict[str, Listing]:
    """List each of these files or folders at a commit, hashed as DVC would hash a checkout."""
    paths = sorted(set(paths))
    tree = _git("ls-tree", "-r", "-z", commit, "--", *paths) if paths else None
    entries = [entry.split(maxsplit=3) for entry in (tree or b"").split(b"\0") if entry]
    blobs = {file.decode(errors="surrogateescape"): blob for _, kind, blob, file in entries if kind == b"blob"}
    stream = io.BytesIO(_git("cat-file", "--batch", given=b"\n".join(blobs.values())) or b"")
    hashes = {}
    for file in blobs:
        if len(header := stream.readline().split()) == 3:  # id, type and size; a missing object has no size
            hashes[file] = md5(stream.read(int(header[2]) + 1)[:-1])
    return {path: {file: value for file, value in hashes.items() if inside(file, path)} for path in paths}
