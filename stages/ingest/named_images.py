"""Images that rows know only by their base name, anywhere under a folder or in its zip archives."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from medrepro.files.content import ContentError
from medrepro.files.folders import files_under, leaves, members, open_archive, read_image_inside, read_image_member
from stages.ingest.rows import ImageFile

_Index = dict[str, list[Callable[[], bytes]]]


class NamedImages:
    def __init__(self, folder: Path) -> None:
        self._loose: _Index = defaultdict(list)
        archives = []
        for name in sorted(files_under(folder)):
            base = name.rpartition("/")[2]
            self._loose[base].append(partial(read_image_inside, folder, name))
            if base.lower().endswith(".zip") and not base.startswith("."):
                archives.append(open_archive(folder / name))
        self._packed: _Index = defaultdict(list)
        for archive in archives:
            for base, member in members(archive):
                self._packed[base].append(partial(read_image_member, archive, member))

    def image(self, name: str) -> ImageFile:
        """An unpacked file goes before a member of an archive."""
        base = "" if leaves(name) else name.rpartition("/")[2]
        return ImageFile(name, partial(_the_one, name, self._loose.get(base) or self._packed.get(base, [])))


def _the_one(name: str, copies: list[Callable[[], bytes]]) -> bytes:
    if not copies:
        raise ContentError("the image is missing", name)
    data = copies[0]()
    if any(read() != data for read in copies[1:]):
        raise ContentError("different files have the image's name", name)
    return data
