"""A run's state after a whole step. It is written in one piece, so a kill leaves this one or the one before."""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from medrepro.errors import MedreproError
from medrepro.files.atomic import replacing

Tensors = dict[str, torch.Tensor]


@dataclass
class Checkpoint:
    weights: Tensors = field(default_factory=dict)  # as peft names them in a saved adapter
    moments: Tensors = field(default_factory=dict)  # the optimiser's, as "<parameter number>.<name>"
    steps: list[dict[str, float]] = field(default_factory=list)  # step, epoch, loss, rate, tokens
    runtimes: list[str] = field(default_factory=list)

    def write(self, path: Path) -> None:
        parts = {"weights": self.weights, "moments": self.moments}
        tensors = {f"{part}/{name}": x.detach().cpu() for part, some in parts.items() for name, x in some.items()}
        try:
            with replacing(path) as scratch:
                save_file(tensors, scratch, {"run": json.dumps([self.steps, self.runtimes])})
        except SafetensorError as error:
            raise MedreproError(f"Cannot write {path}: {error}. Check the free space on its disk.") from error

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        """Read the checkpoint at this path, or return an empty one if there is none to resume."""
        if not path.is_file():
            return cls()
        try:
            with safe_open(path, "pt") as file:
                parts: dict[str, Tensors] = {"weights": {}, "moments": {}}
                for key in file.offset_keys():
                    part, _, name = key.partition("/")
                    parts[part][name] = file.get_tensor(key).clone()
                return cls(parts["weights"], parts["moments"], *json.loads(file.metadata()["run"]))
        except (SafetensorError, LookupError, TypeError, ValueError):
            print(f"warning: the checkpoint {path} is damaged, so training starts again.", file=sys.stderr)
            return cls()
