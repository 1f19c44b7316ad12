"""Get the true samples out of Pillow, which has no mode for some of them and misreads others."""

import io
import sys

import numpy as np
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin

from medrepro.images.samples import Samples, check_size

# All are decoded inside the process. JPEG includes the multi-picture files of phones.
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF")

# libtiff hands over native byte order, yet Pillow unpacks these as big-endian.
_LIBTIFF_RAW_MODES = {"I;16BS": "I;16NS", "I;32BS": "I;32NS", "F;32BF": "F;32NF"}
_OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_SIGNED = 2  # a value of the TIFF tag SampleFormat


def open_image(data: bytes) -> ImageFile.ImageFile:
    """Open without decoding, and refuse what Pillow would decode wrongly."""
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    check_size(*image.size)
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        _check_tiff(image)
        if image.use_load_libtiff and raw_mode(image) in _LIBTIFF_RAW_MODES:
            _set_raw_mode(image, _LIBTIFF_RAW_MODES[raw_mode(image)])
    return image


def tiff_tag(image: Image.Image, tag: int) -> int | None:
    """A tag's first value; None if it is absent or the image is no TIFF."""
    value = image.tag_v2.get(tag) if isinstance(image, TiffImagePlugin.TiffImageFile) else None
    first: int | None = value[0] if isinstance(value, tuple) else value
    return first


def raw_mode(image: ImageFile.ImageFile) -> str:
    """Pillow's name for the sample layout of a PNG or TIFF that is not loaded yet, else an empty string."""
    if image.format not in ("PNG", "TIFF") or not image.tile:
        return ""
    args = image.tile[0].args
    return str(args[0] if isinstance(args, tuple) else args)


def is_deep(image: ImageFile.ImageFile) -> bool:
    """Whether the samples are anything but unsigned and of at most 8 bits."""
    return (
        image.mode.startswith(("I", "F"))
        or ";16" in raw_mode(image)
        or tiff_tag(image, ExifTags.Base.SampleFormat) == _SIGNED
    )


def deep_samples(image: ImageFile.ImageFile, data: bytes) -> Samples:
    """The samples of a deep image that is not loaded yet, with shape (rows, columns, bands)."""
    layout = raw_mode(image)
    if layout == "LA;16B":
        _set_raw_mode(image, "RGBA")  # the same four bytes a pixel, left as they are
        return np.asarray(image).view(">u2")
    if image.mode in ("RGB", "RGBA"):
        # Pillow keeps each sample's high byte. Told the opposite byte order, it keeps the low one.
        with open_image(data) as low:
            _set_raw_mode(low, layout[:-1] + _OTHER_BYTE_ORDER[layout[-1]])
            return np.stack([np.asarray(image), np.asarray(low)], axis=-1).view(">u2")[..., 0]
    samples = np.asarray(image)[..., np.newaxis]
    if image.mode == "L":
        return samples.view(np.int8)
    if image.mode == "I" and tiff_tag(image, ExifTags.Base.SampleFormat) != _SIGNED:
        return samples.view(np.uint32)
    return samples


def _set_raw_mode(image: ImageFile.ImageFile, mode: str) -> None:
    image.tile = [
        tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode) for tile in image.tile
    ]


def _check_tiff(image: TiffImagePlugin.TiffImageFile) -> None:
    bits = tiff_tag(image, ExifTags.Base.BitsPerSample) or 1
    if (tiff_tag(image, ExifTags.Base.NewSubfileType) or 0) & 1 and image.is_animated:
        raise ValueError("its first page is only a thumbnail; save the full page as a file of its own")
    if bits > 8 and raw_mode(image).startswith(("CMYK", "RGBa")):
        raise ValueError("16-bit CMYK and 16-bit premultiplied alpha are not supported; save it as plain RGB")
    if tiff_tag(image, ExifTags.Base.PlanarConfiguration) == 2:
        if image.use_load_libtiff:
            misread = bits > 8 and len(image.getbands()) > 1
        else:
            misread = bits != 8 or tiff_tag(image, ExifTags.Base.PhotometricInterpretation) in (0, 6)
        if misread:
            raise ValueError("this kind of TIFF is not supported in separate planes; save it with interleaved samples")
