"""The folders that params.yaml lists under `downloads`. Each is fetched only if it is not there."""

import sys
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from medrepro.errors import MedreproError
from medrepro.files.downloads import cache_folder, fetch
from medrepro.files.folders import is_sound_archive, open_archive
from medrepro.files.hashing import digest
from medrepro.files.hub import DownloadError
from schemas.params import Download, Params


def _missing(params: Params) -> dict[Path, Download]:
    folders = {Path(name).expanduser().resolve(): entry for name, entry in params.downloads.items()}
    return {folder: entry for folder, entry in folders.items() if not folder.exists()}


def is_pending(params: Params, path: Path | None) -> bool:
    """Say whether a path lies in a folder that is still to be downloaded."""
    return path is not None and any(path.resolve().is_relative_to(folder) for folder in _missing(params))


def download_missing(params: Params) -> bool:
    """Download and unpack each missing folder, and say whether there was one."""
    missing = _missing(params)
    for folder, entry in missing.items():
        print(f"There is no {folder}, so it is downloaded from {entry.url}", file=sys.stderr)
        archive = cache_folder("downloads") / f"{digest(entry.url)[:16]}.zip"
        try:
            fetch(entry.url, archive, is_sound_archive)
        except DownloadError as error:
            raise DownloadError(f"{error}\nOr put a copy of that repository at {folder}.") from error
        _unpack(archive, entry, folder)
    return bool(missing)


def _unpack(path: Path, entry: Download, folder: Path) -> None:
    """Unpack the archive's one top folder. It gets its name only once it is whole."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open_archive(path) as archive, TemporaryDirectory(dir=folder.parent) as scratch:
        if len(tops := {name.partition("/")[0] for name in archive.namelist()}) != 1:
            raise MedreproError(f"{entry.url} must hold one top folder, as the archive of a repository does.")
        kept = [PurePosixPath(*tops, name) for name in entry.only or ["."]]
        names = [name for name in archive.namelist() if any(map(PurePosixPath(name).is_relative_to, kept))]
        archive.extractall(scratch, names)  # it makes no link, and writes nothing outside that folder
        if len(made := list(Path(scratch).iterdir())) != 1 or not made[0].is_dir():
            raise MedreproError(f"{entry.url} holds no folder with {', '.join(entry.only) or 'files'}.")
        made[0].rename(folder)
