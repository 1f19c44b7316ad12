"""Downloads that do not come from the hub: where they are kept, and how they resume."""

import os
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from tqdm import tqdm

from medrepro.files.atomic import write_text
from medrepro.files.hub import DownloadError, offline

_ATTEMPTS = 3


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("MEDREPRO_CACHE") or user_cache_path("medrepro")).expanduser() / name


def claim(folder: Path) -> FileLock:
    """Make a download's folder, closed to other users and to git. One process at a time holds the lock."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    if not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", "*\n")
    return FileLock(folder / ".lock")


def require_online(url: str) -> None:
    if offline():
        raise DownloadError(f"Cannot download {url} while HF_HUB_OFFLINE is set. Unset it, or give a `path`.")


def fetch(url: str, path: Path, is_sound: Callable[[Path], bool]) -> None:
    """Download a file unless it is there. It gets its name only once it is whole and sound."""
    if path.exists():
        return
    require_online(url)
    import httpx2

    part = path.with_name(f"{path.name}.partial")
    with claim(path.parent):
        if path.exists():
            return
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                _continue(url, part)
                break
            except httpx2.HTTPError as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise DownloadError(
                        f"Cannot download {url}: its host's certificate cannot be verified, so trying again will not "
                        "help. A browser can often complete the chain: download the file there, and give your copy as "
                        "the `path` in params.yaml."
                    ) from error
                if attempt == _ATTEMPTS:
                    cause = str(error).partition("\n")[0]
                    raise DownloadError(
                        f"Cannot download {url}: {type(error).__name__}: {cause}. Run again to carry on from where "
                        "it stopped, or point params.yaml at a local copy."
                    ) from error
        if not is_sound(part):
            part.unlink()
            raise DownloadError(f"{url} failed its checksum, and was deleted. Run again, or give a `path`.")
        part.replace(path)


def _continue(url: str, part: Path) -> None:
    import httpx2

    start = part.stat().st_size if part.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with httpx2.stream("GET", url, headers=headers, follow_redirects=True, timeout=60) as response:
        if start and response.status_code == 416:  # nothing was left to send
            return
        resumed = response.raise_for_status().status_code == 206  # or else the server starts over
        left = int(response.headers.get("Content-Length", 0)) or None
        with (
            part.open("ab" if resumed else "wb") as file,
            tqdm(desc=part.stem, total=left, unit="B", unit_scale=True, leave=False, disable=None) as bar,
        ):
            for chunk in response.iter_bytes():
                bar.update(file.write(chunk))
