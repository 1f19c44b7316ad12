"""Files from the Hugging Face hub, through its cache."""

import hashlib
import os
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from medrepro.errors import MedreproError, one_line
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
    from medrepro.files.hub_client import give_up_early  # slow to import

    give_up_early()
    try:
        return _fetch(repo, kind, revision, patterns, local_files_only=offline())
    except Exception as error:  # the client raises its transport's errors as well as its own
        raise DownloadError(
            f"Cannot download the {kind} {repo}: {_why(error, revision)}, or point params.yaml at a local copy."
        ) from error


def _why(error: Exception, revision: str | None) -> str:
    """The cause, and what to do about it."""
    from httpx2 import TransportError
    from huggingface_hub import errors

    uncached = isinstance(error, errors.LocalEntryNotFoundError)
    cause = (uncached and error.__cause__) or error
    status = cause.response.status_code if isinstance(cause, errors.HfHubHTTPError) else None
    if isinstance(cause, errors.GatedRepoError):
        return "it is gated. Accept its terms on the hub and set HF_TOKEN"
    if isinstance(cause, errors.RevisionNotFoundError):
        return f"it has no revision {revision}. Check `revision`"
    if isinstance(cause, errors.HFValidationError) or status in (401, 404):  # 401 hides whether a name exists
        return "the hub has none of that name, or it is private. Check the spelling and HF_TOKEN"
    if uncached and offline():
        return "the cache has no whole copy, and HF_HUB_OFFLINE is set. Unset it"
    if isinstance(cause, TransportError | errors.OfflineModeIsEnabled):
        return (
            f"the hub does not answer ({one_line(cause) or type(cause).__name__}), and the cache has no whole copy. "
            "Check your connection, proxy and HF_ENDPOINT"
        )
    if status:
        return f"the hub answered with HTTP {status}. Run again later"
    return f"{type(cause).__name__}: {one_line(cause).rstrip('.')}. Run again"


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


def listed_hashes(folder: Path) -> dict[str, str | None]:
    """Map the files of a downloaded repository to their SHA-256, where the hub lists one.

    If the cache holds no listing, as after an older client, these are the files that it has.
    """
    from huggingface_hub._tree_cache import read_tree_cache

    if (listing := read_tree_cache(str(folder.parents[1]), folder.name)) is None:
        return dict.fromkeys(path.name for path in folder.iterdir())
    return {name: listed.lfs_sha256 for name, listed in listing.items()}


def conversion_of(repo: str) -> str | None:
    """Return the revision in which the hub's own bot offers a model's weights as safetensors, if there is one."""
    from huggingface_hub import get_repo_discussions

    with suppress(Exception):  # it only adds a hint to another error
        requests = get_repo_discussions(repo, author="SFconvertbot", discussion_type="pull_request")
        return next((each.git_reference for each in requests), None)
    return None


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
