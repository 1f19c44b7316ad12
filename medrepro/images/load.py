"""Tell the format from the content, and turn every failure into an error that names the file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, ImageFile, UnidentifiedImageError

from medrepro.errors import MedreproError
from medrepro.images.raster import decode_raster

# A DICOM file without its preamble starts with the marker, or with a tag of group 2 or 8 in either byte order.
_BARE_DICOM_STARTS = (b"DICM", b"\x02\x00", b"\x08\x00", b"\x00\x08")


def load_image(path: str | os.PathLike[str]) -> Image.Image:
    """The upright 8-bit RGB image that models see, without metadata.

    Raises `MedreproError`, naming the file and the cause, if the file cannot be shown faithfully.
    """
    name = os.fspath(path)
    try:
        data = Path(name).read_bytes()
    except (OSError, ValueError) as error:
        raise MedreproError(f"Cannot read image {name}: {getattr(error, 'strerror', None) or error}.") from error
    return decode_image(data, name)


def decode_image(data: bytes, name: str) -> Image.Image:
    """`load_image` for a file's bytes. `name` appears only in error messages.

    If the fault is a decoder that is not installed, and not the file's, the error's `__cause__` is an ImportError.
    """
    try:
        with _truncation_is_an_error():
            image = _decode(data)
    except Exception as error:  # on damaged input, decoders raise anything from struct.error to SyntaxError
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise MedreproError(f"Cannot read image {name}: {cause}.") from error
    image.info = {}
    return image


def _decode(data: bytes) -> Image.Image:
    if not data:
        raise ValueError("the file is empty")
    # DICOM goes first, because its preamble may hold a TIFF header.
    if data[128:132] == b"DICM" or data.startswith(_BARE_DICOM_STARTS):
        from medrepro.images.dicom import decode_dicom

        return decode_dicom(data)
    try:
        return decode_raster(data)
    except UnidentifiedImageError as error:
        raise ValueError(
            "it is not a JPEG, PNG, TIFF, DICOM, BMP, WebP or GIF image, or its header is damaged or unsupported"
        ) from error


@contextmanager
def _truncation_is_an_error() -> Iterator[None]:
    """Some libraries tell Pillow, for the whole process, to fill in what a truncated file lacks."""
    lenient, ImageFile.LOAD_TRUNCATED_IMAGES = ImageFile.LOAD_TRUNCATED_IMAGES, False
    try:
        yield
    finally:
        if lenient:
            ImageFile.LOAD_TRUNCATED_IMAGES = True
