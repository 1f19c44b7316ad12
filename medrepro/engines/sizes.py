"""How large a model is, found without loading it or importing torch."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path

from medrepro.engines.entry import Model
from medrepro.engines.pins import WEIGHTS, local_folder
from medrepro.files.hub import cached

_LARGE = 2e9  # weights
_BYTES = {"float32": 4, "bfloat16": 2, "float16": 2}
_LONGEST_HEADER = 10**8  # as the format has it
_SIZE_IN_NAME = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?)b(?![a-z\d])", re.IGNORECASE)


def weight_bytes(model: Model, folder: Path) -> int:
    """Return about how much memory the weights take once loaded. INT8 leaves embeddings and the output layer alone."""
    return sum(
        count * (1 if model.int8 and not re.search("embed|lm_head", name) else _BYTES[model.precision])
        for name, count in _tensors(folder)
    )


def float32_warning(model: Model) -> str | None:
    """Return a warning if a large model would be loaded in float32. Until it is on disk, its name gives its size."""
    if not model.has_weights or model.precision != "float32" or model.int8:
        return None
    folder = local_folder(model) or cached(model.id, "model", model.revision, WEIGHTS)
    try:
        count: float = sum(count for _, count in _tensors(folder)) if folder else 0
    except (OSError, ValueError, LookupError, TypeError, AttributeError):  # loading it will say what is wrong
        count = 0
    count = count or max((float(size) * 1e9 for size in _SIZE_IN_NAME.findall(model.id.split("/")[-1])), default=0)
    if count < _LARGE:
        return None
    return (
        f"models.{model.name}: about {count / 1e9:.0f} billion weights take {4 * count / 1e9:.0f} GB in float32. "
        "On a GPU, `dtype: bfloat16` takes half of that and is several times as fast. It is part of a reply's key, "
        "so choose it before you run."
    )


def _tensors(folder: Path) -> Iterator[tuple[str, int]]:
    """Yield the name and the number of values of each tensor, from the headers of the safetensors files."""
    for path in (path for pattern in WEIGHTS for path in folder.glob(pattern)):
        with path.open("rb") as file:
            header = json.loads(file.read(min(int.from_bytes(file.read(8), "little"), _LONGEST_HEADER)))
        yield from ((name, math.prod(tensor["shape"])) for name, tensor in header.items() if name != "__metadata__")
