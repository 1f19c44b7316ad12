"""Finds a MedVH row's image: beside its file, or in the data set that it was taken from."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from medrepro.files.content import ContentError
from medrepro.files.folders import files_under
from schemas.data import IMAGE_SOURCES
from stages.ingest.rows import ImageFile, image_in

_BY_DICOM_ID = ("Medical-Diff-VQA", "MIMIC-CXR-JPG")
_SUFFIX = re.compile(r"\.(jpe?g|png|dcm)$", re.IGNORECASE)


def bare_name(name: str) -> str:
    if not re.fullmatch(r"[^/\\\0]+\.jpe?g", name, re.IGNORECASE) or ".." in name:
        raise ContentError("the image's name is not a bare .jpg name", name)
    return name


class Roots:
    """The user's copies of the source data sets. One that is searched is listed once, however many rows ask."""

    def __init__(self, folders: Mapping[str, Path]) -> None:
        self._folders, self._index = folders, cache(_by_dicom_id)
        self.lacking: dict[str, set[str]] = defaultdict(set)  # by part

    def image(self, part: str, source: str, name: str) -> ImageFile:
        if source not in IMAGE_SOURCES:
            raise ContentError(f"img_source is none of {', '.join(IMAGE_SOURCES)}", source)
        if source not in self._folders:
            self.lacking[part].add(source)
            raise ContentError(f"image_roots has no folder for {source}")
        folder = self._folders[source]
        if source in _BY_DICOM_ID:  # MIMIC-CXR files its images by patient and study, which the rows do not give
            found = self._index(folder).get(_SUFFIX.sub("", name), [])
            if len(found) != 1:
                raise ContentError(f"{'several files' if found else 'no file'} under {source} with the row's id", name)
            name = found[0]
        return image_in(folder, name, f"{source}:")


def _by_dicom_id(folder: Path) -> dict[str, list[str]]:
    index = defaultdict(list)
    for name in files_under(folder):
        if suffix := _SUFFIX.search(name):
            index[name[: suffix.start()].rpartition("/")[2]].append(name)
    return index
