"""Images that a data set's rows name, in a folder or a zip archive. No name leads out of either."""

import os
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from medrepro.errors import MedreproError
from medrepro.files.content import MAX_EXPANSION, MAX_IMAGE_BYTES, ContentError, read_limited, require_size

ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_OUTSIDE = "the image lies outside the data set's folder"
_SMALL = 16 << 20  # an archive may always expand to this


def leaves(name: str) -> bool:
    """Whether a path is absolute or climbs, by the rules of any system."""
    path = PureWindowsPath(name)
    return bool(path.root) or ".." in path.parts or "\0" in name


def read_image_inside(folder: Path, name: str) -> bytes:
    if leaves(name):
        raise ContentError(_OUTSIDE, name)
    path = Path(os.path.realpath(folder / name))
    if not path.is_relative_to(os.path.realpath(folder)):  # DVC might not see it change, either
        raise ContentError(_OUTSIDE, name)
    return read_limited(path, MAX_IMAGE_BYTES, "the image", name)


def require_watched(folder: Path, inner: Path) -> None:
    if not inner.resolve().is_relative_to(folder.resolve()):
        raise MedreproError(f"{inner} lies behind a link, where DVC sees no change. Name the real folder.")


def files_under(folder: Path) -> Iterator[str]:
    """Relative paths. Links to folders are not followed."""
    for parent, _, names in os.walk(folder):
        place = Path(parent).relative_to(folder).as_posix()
        yield from (name if place == "." else f"{place}/{name}" for name in names)


def open_archive(path: Path) -> ZipFile:
    """The zip module reads no more of a member than it declares, so the declared sizes bound the work."""
    try:
        archive = ZipFile(path)
    except ZIP_ERRORS as error:
        raise ContentError(f"{path} is damaged, or is not a zip archive") from error
    if sum(member.file_size for member in archive.infolist()) > max(_SMALL, MAX_EXPANSION * path.stat().st_size):
        archive.close()
        raise ContentError(f"{path} would expand past the limit of {MAX_EXPANSION} times its size")
    return archive


def is_sound_archive(path: Path) -> bool:
    """Whether every member has the CRC that the archive lists."""
    try:
        with open_archive(path) as archive:
            return archive.testzip() is None
    except (ContentError, *ZIP_ERRORS):
        return False


def members(archive: ZipFile) -> Iterator[tuple[str, ZipInfo]]:
    """Its files, each with its base name."""
    for member in archive.infolist():
        if not member.is_dir():
            yield PurePosixPath(member.filename.replace("\\", "/")).name, member


def read_image_member(archive: ZipFile, member: ZipInfo) -> bytes:
    """Nothing is extracted, so no name in an archive ever becomes a path."""
    if leaves(member.filename) or stat.S_ISLNK(member.external_attr >> 16):
        raise ContentError(_OUTSIDE, member.filename)
    require_size("the image", member.file_size, MAX_IMAGE_BYTES, member.filename)
    try:
        with archive.open(member) as file:
            return file.read(member.file_size)
    except ZIP_ERRORS as error:
        raise ContentError("the image is damaged in its archive", member.filename) from error
