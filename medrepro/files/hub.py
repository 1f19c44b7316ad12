"""Files from the Hugging Face hub, through its cache."""

import os
from pathlib import Path

from medrepro.errors import MedreproError


class DownloadError(MedreproError):
    pass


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
        return _fetch(repo, kind, revision, patterns, local_files_only=os.environ.get("HF_HUB_OFFLINE") == "1")
    except Exception as error:  # the client raises its transport's errors as well as its own
        cause = str(error).strip().partition("\n")[0]
        raise DownloadError(
            f"Cannot download the {kind} {repo}: {type(error).__name__}: {cause} "
            "Check its name and your connection, or point params.yaml at a local copy."
        ) from error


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
