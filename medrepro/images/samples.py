"""Rules that hold for every format: the size limit, and how samples become 8-bit levels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[Any]
Levels = NDArray[np.float64]  # 0 is black and 1 is white
Mask = NDArray[np.bool_]

MAX_PIXELS = 89_478_485  # where Pillow starts to warn; fixed here because other libraries switch its check off


def check_size(width: int, height: int) -> None:
    """Refuse, before decoding, an image that could exhaust memory."""
    if width * height > MAX_PIXELS:
        raise ValueError(
            f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels and could be a decompression bomb; "
            "crop or shrink it"
        )


def require_finite(values: Samples) -> None:
    """Refuse float data that would show as a blank."""
    if not np.isfinite(values).any():
        raise ValueError("none of its pixels is a finite number")


def stretch(values: Samples, counted: Mask, flat_range: tuple[float, float]) -> Levels:
    """Map the lowest finite, counted value to 0 and the highest to 1.

    A constant image has no range of its own, so it takes its place in `flat_range`.
    """
    present = values[counted & np.isfinite(values)]
    low, high = (float(present.min()), float(present.max())) if present.size else flat_range
    if low == high:
        low, high = flat_range
    return (values.astype(np.float64) - low) / (high - low)


def full_scale(values: Samples) -> int:
    """White at the smallest usual depth that holds the values, since 16-bit words often carry 12-bit data."""
    highest = int(values.max())
    return next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if highest < 2**bits)


def white_level(values: Samples, bits: int) -> int:
    """White at the declared depth, unless the values overflow it, or are declared as 16 bits and fit in 12."""
    highest = int(values.max())
    misdeclared = highest >= 1 << bits or (bits == 16 and highest < 1 << 12)
    return full_scale(values) if misdeclared else (1 << bits) - 1


def to_bytes(levels: Levels) -> NDArray[np.uint8]:
    """Round to the nearest of 256 levels. NaN is black."""
    scaled = np.nan_to_num(np.clip(levels, 0, 1), copy=False) * 255
    return np.floor(scaled + 0.5).astype(np.uint8)
