"""Which GPUs hold a model's weights, and how the memory that they leave is shared out."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers.utils.import_utils import is_accelerate_available

from medrepro.engines.entry import Model
from medrepro.engines.sizes import weight_bytes
from medrepro.errors import MedreproError

_WEIGHTS_SHARE = 0.9  # the most of a GPU's free memory that weights may take
_WORKSPACE = 2 * 2**30  # on each GPU, for activations and sampling
_MAIN_MEMORY = 2**30  # for recent prompts, and again for recent images, where there is no GPU


class Budget(NamedTuple):
    """Bytes for the rows of the batch, on each device that has a limit, and for recent prompts and images."""

    slots: dict[torch.device, int]
    prompts: int
    images: int


def free_memory(device: torch.device) -> int | None:
    """Return the bytes that torch can still use on a GPU, or None for any other device."""
    if device.type != "cuda":
        return None
    return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)


def memory_budget(network: Any) -> Budget:
    free = {device: free_memory(device) for device in {weights.device for weights in network.parameters()}}
    spare = {device: max(size - _WORKSPACE, size // 2) for device, size in free.items() if size is not None}
    if not spare:
        return Budget({}, _MAIN_MEMORY, _MAIN_MEMORY)
    least = min(spare.values())
    return Budget({device: size * 6 // 10 for device, size in spare.items()}, least * 15 // 100, least // 20)


def placement(model: Model, folder: Path, device: torch.device) -> dict[str, Any]:
    """Return the options with which transformers loads the weights straight onto their devices, if it can.

    They are spread over all GPUs if they do not fit on the first, unless the entry names one.
    """
    if device.type == "cuda" and device.index is None and (count := torch.cuda.device_count()) > 1:
        needed = weight_bytes(model, folder)
        if needed > _WEIGHTS_SHARE * (free_memory(device) or 0):
            if not is_accelerate_available():
                raise MedreproError(
                    f"models.{model.name}: its {needed / 1e9:.0f} GB of weights need several GPUs. "
                    "Run: pip install accelerate"
                )
            free = {index: free_memory(torch.device("cuda", index)) or 0 for index in range(count)}
            limits = {index: int(_WEIGHTS_SHARE * size) for index, size in free.items()}
            return {"device_map": "balanced", "max_memory": limits}
    # transformers takes a device only with accelerate.
    return {"device_map": device} if model.int8 or (device.type == "cuda" and is_accelerate_available()) else {}
