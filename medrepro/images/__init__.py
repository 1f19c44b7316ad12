"""One way from an image file to the pixels that models see. The rules are listed in docs/images.md."""

from medrepro.images.load import decode_image, load_image
from medrepro.images.store import pixel_digest, save_png

__all__ = ["decode_image", "load_image", "pixel_digest", "save_png"]
