"""Hidden states as bytes: the number of rows and of columns, then each value as a bfloat16, all little-endian.

float16 would be finer, but Gemma's activations lie beyond its range.
"""

import struct

import numpy as np
from numpy.typing import ArrayLike, NDArray

_SHAPE = struct.Struct("<II")


def pack_states(array: ArrayLike) -> bytes:
    """Pack a (token, feature) matrix, each value rounded to the nearest bfloat16: by at most 1 part in 256."""
    values = np.ascontiguousarray(array, dtype="<f4")
    if values.ndim != 2:
        raise ValueError(f"hidden states must be a matrix, and these have the shape {values.shape}")
    bits = values.view("<u4")
    upper: NDArray[np.uint16] = ((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16).astype(
        "<u2"
    )  # a tie goes to the even neighbour
    if not (np.isfinite(values).all() and np.isfinite(_widened(upper)).all()):
        raise FloatingPointError("the hidden states are not finite; try `dtype: float32`")
    return _SHAPE.pack(*values.shape) + upper.tobytes()


def unpack_states(data: bytes) -> NDArray[np.float32]:
    rows, columns = _SHAPE.unpack_from(data) if len(data) >= _SHAPE.size else (0, 0)
    if len(data) != _SHAPE.size + 2 * rows * columns:
        raise ValueError(f"these {len(data)} bytes are not packed hidden states")
    return _widened(np.frombuffer(data, dtype="<u2", offset=_SHAPE.size)).reshape(rows, columns)


def _widened(upper: NDArray[np.uint16]) -> NDArray[np.float32]:
    return (upper.astype(np.uint32) << 16).view(np.float32)
