"""Files from the Hugging Face hub, through its cache."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from medrepro.errors import MedreproError


def snapshot(repo: str, kind: str, revision: str | None, patterns: list[str], *, prefer_cache: bool = True) -> Path:
    """The folder of a repository's matching files. A whole cached copy opens no connection."""
    from huggingface_hub import snapshot_download

    # A star matches across folders, where repositories keep exports of the same model.
    ignore = None if any("/" in pattern for pattern in patterns) else ["*/*"]
    fetch = partial(
        snapshot_download, repo, repo_type=kind, revision=revision, allow_patterns=patterns, ignore_patterns=ignore
    )
    if prefer_cache:
        with suppress(OSError, ValueError):
            folder = Path(fetch(local_files_only=True))
            if any(folder.glob(patterns[0])):
                return folder
    try:
        return Path(fetch())
    except Exception as error:  # the client raises its transport's errors as well as its own
        cause = str(error).strip().partition("\n")[0]
        raise MedreproError(
            f"Cannot download the {kind} {repo}: {type(error).__name__}: {cause} "
            "Check its name and your connection, or point params.yaml at a local copy."
        ) from error
