"""Show the formats that Pillow decodes: depth, rotation, colour profile and transparency."""

import io

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps

from medrepro.images.deep import deep_samples, is_deep, open_image, raw_mode, tiff_tag
from medrepro.images.samples import Samples, full_scale, require_finite, stretch, to_bytes

BACKGROUND = "white"  # on black, a figure drawn in black on a transparent ground would vanish

# Pillow scales 2-bit and 4-bit grey to 8 bits, but not the value that a PNG marks as transparent.
_GREY_STEPS = {"L;2": 85, "L;4": 17}


def decode_raster(data: bytes) -> Image.Image:
    """The first frame as upright RGB."""
    with open_image(data) as source:
        profile = source.info.get("icc_profile")
        if "transparency" in source.info:
            source.info["transparency"] *= _GREY_STEPS.get(raw_mode(source), 1)
        image = _reduce_depth(source, deep_samples(source, data)) if is_deep(source) else source
        # Pillow turns a TIFF as it loads it and then drops the tag, so the tag is read only after loading.
        source.load()
        orientation = source.getexif().get(ExifTags.Base.Orientation, 1)
        if image.has_transparency_data:
            image = image.convert("RGBA")
        return _turn(_flatten(_to_srgb(image, profile)), orientation)


def _reduce_depth(source: Image.Image, samples: Samples) -> Image.Image:
    """An 8-bit image from samples of shape (rows, columns, bands), in which a second or fourth band is alpha."""
    require_finite(samples)
    has_alpha = samples.shape[2] in (2, 4)
    colour = samples[..., :-1] if has_alpha else samples
    alpha = to_bytes(samples[..., -1] / full_scale(samples[..., -1])) if has_alpha else None
    if "transparency" in source.info:
        alpha = to_bytes((colour != source.info["transparency"]).any(axis=2).astype(np.float64))

    grey = colour[..., 0]
    if colour.shape[2] == 3 and (colour != colour[..., :1]).any():
        levels = colour / full_scale(colour)
    else:
        visible = np.full(grey.shape, True) if alpha is None else alpha > 0
        flat_range = (0, 1) if grey.dtype.kind == "f" else (np.iinfo(grey.dtype).min, np.iinfo(grey.dtype).max)
        levels = stretch(grey, visible, flat_range)
        if tiff_tag(source, ExifTags.Base.PhotometricInterpretation) == 0:  # WhiteIsZero
            levels = 1 - levels

    image = Image.fromarray(to_bytes(levels))
    if alpha is not None:
        image.putalpha(Image.fromarray(alpha))
    return image


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Apply an embedded colour profile. Like a viewer, ignore one that is damaged or meant for another mode."""
    if not profile or image.mode not in ("RGB", "RGBA", "CMYK", "P"):
        return image
    if image.mode == "P":
        image = image.convert("RGB")
    try:
        embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(embedded).startswith("sRGB IEC61966"):  # would only add rounding noise
            return image
        mode = "RGBA" if image.mode == "RGBA" else "RGB"
        return ImageCms.profileToProfile(image, embedded, ImageCms.createProfile("sRGB"), outputMode=mode) or image
    except (OSError, TypeError, ImageCms.PyCMSError):
        return image


def _flatten(image: Image.Image) -> Image.Image:
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, BACKGROUND), image)
    return image.convert("RGB")


def _turn(image: Image.Image, orientation: int) -> Image.Image:
    """Turn by the orientation alone: `exif_transpose` also rewrites the other tags, and fails on damaged ones."""
    image.info = {}
    image.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(image, in_place=True)
    return image
