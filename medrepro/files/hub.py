"""Files from the Hugging Face hub, through its cache."""

import hashlib
import os
from fnmatch import fnmatchcase
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.hashing import file_digest


class DownloadError(MedreproError):
    pass


def offline() -> bool:
    return os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")


def cached(repo: str, kind: str, revision: str | None, patterns: list[str]) -> Path | None:
    """The folder of a repository's matching files, if the cache holds it. It opens no connection."""
    try:
        folder = _fetch(repo, kind, revision, patterns, local_files_only=True)
    except (OSError, ValueError):
        return None
    return folder if any(folder.glob(patterns[0])) else None


def download(repo: str, kind: str, revision: str | None, patterns: list[str]) -> Path:
    """Fetch what the cache lacks. With no connection, the cached copy serves."""
    try:
        return _fetch(repo, kind, revision, patterns, local_files_only=offline())
    except Exception as error:  # the client raises its transport's errors as well as its own
        cause = str(error).strip().partition("\n")[0]
        raise DownloadError(
            f"Cannot download the {kind} {repo}: {type(error).__name__}: {cause} "
            "Check its name and your connection, or point params.yaml at a local copy."
        ) from error


def verified_dataset(repo: str, commit: str, patterns: list[str]) -> Path:
    """The folder of a data set's matching files, each checked against the hash that the hub lists at that commit.

    The client keeps the listing beside the files, so a finished download opens no connection.
    """
    from huggingface_hub._tree_cache import read_tree_cache  # `get_cached_repo_tree` leaves out large files' hashes

    folder = download(repo, "dataset", commit, patterns)
    if (listing := read_tree_cache(str(folder.parents[1]), commit)) is None:
        raise DownloadError(f"Cannot verify the cached copy of {repo} without the hub. Connect once.")
    for name, listed in listing.items():
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            path = folder / name
            if (file_digest(path) if listed.lfs_sha256 else _git_id(path)) != (listed.lfs_sha256 or listed.blob_id):
                path.resolve().unlink()
                path.unlink(missing_ok=True)
                raise DownloadError(f"{name} of {repo} failed its checksum, and was deleted. Run again.")
    return folder


def _git_id(path: Path) -> str:
    header = b"blob %d\0" % path.stat().st_size
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(header, usedforsecurity=False)).hexdigest()


def _fetch(repo: str, kind: str, revision: str | None, patterns: list[str], *, local_files_only: bool) -> Path:
    from huggingface_hub import snapshot_download

    folder = snapshot_download(
        repo,
        repo_type=kind,
        revision=revision,
        allow_patterns=patterns,
        # A star matches across folders, where repositories keep exports of the same model.
        ignore_patterns=None if any("/" in pattern for pattern in patterns) else ["*/*"],
        local_files_only=local_files_only,
    )
    return Path(folder)
