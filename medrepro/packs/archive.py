"""The zip itself: written the same way every time, and read as a stranger's file."""

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from pydantic import ValidationError

from medrepro.errors import MedreproError
from medrepro.files.atomic import replacing
from medrepro.files.config import problems
from medrepro.files.content import MAX_EXPANSION
from schemas.pack import CRATE, DATA, FILES, FORMAT_VERSION, MANIFEST, NUMBERS, OWN, PARAMS, REPORT, RUNS, Pack

MAX_MEMBERS = 200_000
MAX_BYTES = 64 << 30
MAX_JSON_BYTES = 64 << 20
CHUNK = 1 << 20

_PART = r"(?!\.\.?(?:/|\Z))[^/\\:\x00-\x1f]+"
_NAME = re.compile(
    rf"{re.escape(PARAMS)}|{re.escape(NUMBERS)}|{re.escape(CRATE)}"
    rf"|(?:{DATA}|{RUNS}|{FILES})(?:/{_PART}){{2,8}}|(?:{OWN}|{REPORT})(?:/{_PART}){{1,8}}"
)


def chunks(path: Path, size: int = CHUNK) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(size):
            yield chunk


def write_pack(path: Path, members: Mapping[str, Iterable[bytes]], manifest: Callable[[dict[str, str]], Pack]) -> None:
    """Write a pack, whose `manifest` is made from the members' hashes. Parquet and PNG need no more compression."""
    if odd := [name for name in members if not _NAME.fullmatch(name)]:
        raise MedreproError(f"A pack cannot hold a file named {odd[0]!r}. Rename it.")
    with replacing(path) as scratch, ZipFile(scratch, "w") as archive:
        hashes = {name: _add(archive, name, members[name]) for name in sorted(members)}
        _add(archive, MANIFEST, [f"{manifest(hashes).model_dump_json(indent=2)}\n".encode()])
        if fault := _excess(archive.infolist()):
            raise MedreproError(f"The pack would have {fault}, which replay refuses. Pack fewer models or data sets.")


def _add(archive: ZipFile, name: str, content: Iterable[bytes]) -> str:
    entry, sha256 = ZipInfo(name), hashlib.sha256()  # its date is the earliest that a zip can state
    entry.external_attr = 0o644 << 16
    with archive.open(entry, "w", force_zip64=True) as member:
        for chunk in content:
            sha256.update(chunk)
            member.write(chunk)
    return sha256.hexdigest()


def _excess(entries: list[ZipInfo]) -> str | None:
    if len(entries) > MAX_MEMBERS:
        return f"more than {MAX_MEMBERS:,} files"
    if any(entry.file_size > MAX_JSON_BYTES for entry in entries if entry.filename in (MANIFEST, PARAMS)):
        return f"a manifest or params of more than {MAX_JSON_BYTES >> 20} MiB"
    return f"more than {MAX_BYTES >> 30} GiB" if sum(entry.file_size for entry in entries) > MAX_BYTES else None


class Archive:
    """A pack whose size, names and version have been checked. Each member is checked against its hash as it is read."""

    def __init__(self, path: Path, archive: ZipFile) -> None:
        self._path, self._zip = path, archive
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        self._size = sum(entry.file_size for entry in entries)
        swells = self._size > MAX_EXPANSION * path.stat().st_size
        if fault := _excess(archive.infolist()) or (swells and f"over {MAX_EXPANSION} times its own size"):
            raise MedreproError(f"{path} would unpack to {fault}, which is over the limit. Ask for a smaller pack.")
        if MANIFEST not in archive.namelist():
            raise MedreproError(f"{path} has no {MANIFEST}, so it is no pack. `medrepro pack` writes one.")
        # zipfile bounds what these two expand to as it goes, and not what the other methods do.
        if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries):
            raise self.damaged("it is compressed by another method than deflate")
        self.manifest = self._read_manifest()
        names, listed = [entry.filename for entry in entries if entry.filename != MANIFEST], self.manifest.members
        if foreign := [name for name in names if name not in listed or not _NAME.fullmatch(name)]:
            raise self.damaged(f"{foreign[0][:200]!r} does not belong in it")
        if absent := sorted({PARAMS, NUMBERS, *listed} - set(names)):
            raise self.damaged(f"{absent[0][:200]!r} is missing")

    def damaged(self, cause: str) -> MedreproError:
        return MedreproError(f"{self._path} is damaged: {cause}. Ask for a new copy.")

    def read(self, name: str) -> bytes:
        return b"".join(self._checked(name))

    def extract(self, folder: Path) -> None:
        """Write every member as a new plain file, whatever kind the zip says it is."""
        if self._size > shutil.disk_usage(folder).free:
            raise MedreproError(f"{self._path} unpacks to {self._size >> 20:,} MiB. Name a folder with that much room.")
        for name in [MANIFEST, *self.manifest.members]:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as file:
                file.writelines(self._chunks(name) if name == MANIFEST else self._checked(name))

    def _read_manifest(self) -> Pack:
        text = b"".join(self._chunks(MANIFEST))
        try:
            if (version := json.loads(text)["format_version"]) > FORMAT_VERSION:
                raise MedreproError(
                    f"{self._path} has format version {version}, and this medrepro reads {FORMAT_VERSION}. "
                    "Upgrade medrepro."
                )
            return Pack.model_validate_json(text)
        except ValidationError as error:
            raise self.damaged(f"{MANIFEST}: {problems(error)[0]}") from error
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise self.damaged(f"{MANIFEST} cannot be read") from error

    def _checked(self, name: str) -> Iterator[bytes]:
        sha256 = hashlib.sha256()
        for chunk in self._chunks(name):
            sha256.update(chunk)
            yield chunk
        if sha256.hexdigest() != self.manifest.members[name]:
            raise self.damaged(f"{name} does not have the hash that {MANIFEST} lists")

    def _chunks(self, name: str) -> Iterator[bytes]:
        try:
            with self._zip.open(name) as member:
                while chunk := member.read(CHUNK):
                    yield chunk
        except Exception as error:  # zipfile and zlib share no base class
            raise self.damaged(f"{name} cannot be read") from error


@contextmanager
def open_pack(path: Path) -> Iterator[Archive]:
    if not path.is_file():
        raise MedreproError(f"There is no file at {path}. Name a pack.")
    with path.open("rb") as file:
        try:
            archive = ZipFile(file)
        except Exception as error:
            raise MedreproError(f"{path} is no zip, or is cut short. Ask for a new copy.") from error
        yield Archive(path, archive)
