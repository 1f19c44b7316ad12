"""Images as some authors' code sends them: encoded again, as JPEG."""

from dataclasses import dataclass
from pathlib import Path

from medrepro.calls.types import Call, Picture
from medrepro.files.atomic import replacing
from medrepro.files.hashing import digest

_QUALITY = 95


@dataclass(frozen=True)
class JpegCopy(Picture):
    """A picture that is named by its original, so that finding its stored replies takes no pixels."""

    original: Path


def jpeg_copy(picture: Picture, folder: Path) -> JpegCopy:
    name = digest("jpeg", _QUALITY, picture.digest)
    return JpegCopy(name, folder / f"{name}.jpg", picture.path)


def make_jpegs(call: Call) -> None:
    """Write the copies that a call needs, unless they are there."""
    from PIL import Image

    for picture in call.request.pictures:
        if isinstance(picture, JpegCopy) and not picture.path.exists():
            with Image.open(picture.original) as image, replacing(picture.path) as scratch:
                image.convert("RGB").save(scratch, "JPEG", quality=_QUALITY)
