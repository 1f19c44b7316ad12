"""Identify and save loaded images by their pixels alone."""

import hashlib
import os

import numpy as np
from PIL import Image


def pixel_digest(image: Image.Image) -> str:
    """SHA-256, in hex, of the size (as the text `<width>x<height>:`) and the RGB bytes."""
    _require_8_bit(image)
    digest = hashlib.sha256(f"{image.width}x{image.height}:".encode())
    digest.update(image.convert("RGB").tobytes())
    return digest.hexdigest()


def save_png(image: Image.Image, path: str | os.PathLike[str]) -> None:
    """Write a PNG without metadata, from which `load_image` gives the same pixels back."""
    _require_8_bit(image)
    rgb = np.asarray(image.convert("RGB"))
    red, green, blue = np.moveaxis(rgb, -1, 0)
    is_grey = np.array_equal(red, green) and np.array_equal(red, blue)
    Image.fromarray(red if is_grey else rgb).save(path, format="PNG", compress_level=1)


def _require_8_bit(image: Image.Image) -> None:
    """Pillow's `convert` would silently clip deeper samples and drop alpha."""
    if image.mode not in ("RGB", "L"):
        raise ValueError(f"Expected an RGB or L image, as load_image gives, but the mode is {image.mode}.")
