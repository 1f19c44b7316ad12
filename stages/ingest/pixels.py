"""Decodes each distinct image once, and stores it under its pixels' hash."""

import hashlib
from collections.abc import Collection
from pathlib import Path

import numpy as np
from PIL import Image

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError
from medrepro.images import decode_image, pixel_digest, save_png
from stages.ingest.rows import ImageFile


class ImageStore:
    def __init__(self, folder: Path, *, eager: bool) -> None:
        """An eager store writes an image as it first sees it. For a sample, decoding the chosen few again is faster."""
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._eager = folder, eager
        self._by_name: dict[str, str] = {}
        self._by_bytes: dict[bytes, str] = {}
        self._faults: dict[str, tuple[str, str]] = {}
        self._written: set[str] = set()
        self.blank: set[str] = set()  # the hashes of the written images that show nothing

    def digest(self, file: ImageFile) -> str:
        """Raises ContentError for an image that cannot be used."""
        if file.name not in self._by_name and file.name not in self._faults:
            try:
                self._by_name[file.name] = self._identify(file)
            except ContentError as error:
                self._faults[file.name] = error.cause, error.detail  # its traceback would hold on to the bytes
        if file.name in self._faults:
            raise ContentError(*self._faults[file.name])
        return self._by_name[file.name]

    def keep(self, files: Collection[ImageFile]) -> int:
        """Leave exactly these in the folder, and count them."""
        for file in files:
            if (digest := self.digest(file)) not in self._written:
                self._write(_decode(file.read(), file.name), digest)
        wanted = {f"{self.digest(file)}.png" for file in files}
        for path in list(self._folder.iterdir()):
            if path.name not in wanted:
                path.unlink()
        return len(wanted)

    def _identify(self, file: ImageFile) -> str:
        data = file.read()
        key = hashlib.sha256(data).digest()
        if key not in self._by_bytes:
            image = _decode(data, file.name)
            digest = self._by_bytes[key] = pixel_digest(image)
            if self._eager and digest not in self._written:
                self._write(image, digest)
        return self._by_bytes[key]

    def _write(self, image: Image.Image, digest: str) -> None:
        save_png(image, self._folder / f"{digest}.png")
        self._written.add(digest)
        if _is_blank(image):
            self.blank.add(digest)


def _is_blank(image: Image.Image) -> bool:
    """Tell whether 99% of the pixels lie within four grey levels. An image under 8 x 8 pixels is too small to judge."""
    pixels = image.width * image.height
    return pixels >= 64 and bool(np.convolve(image.convert("L").histogram(), [1] * 4).max() >= 0.99 * pixels)


def _decode(data: bytes, name: str) -> Image.Image:
    try:
        return decode_image(data, name)
    except MedreproError as error:
        if isinstance(error.__cause__, ImportError):  # as a reject, it would make the items depend on the machine
            raise MedreproError(f"Cannot read an image: {error.__cause__}.") from error
        detail = str(error).removeprefix("Cannot read image ").removesuffix(".")
        raise ContentError("the image is damaged, too large or of an unsupported kind", detail) from error
