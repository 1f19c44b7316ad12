"""The training loop, on peft."""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from time import monotonic
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import save_file
from tqdm import tqdm

from medrepro.engines.pins import ADAPTER
from medrepro.engines.torch_model import runtime_of
from medrepro.errors import MedreproError
from medrepro.files.atomic import replacing, write_text
from medrepro.files.hashing import seed_from
from medrepro.tuning.checkpoints import Checkpoint, Tensors
from medrepro.tuning.model import TrainableModel
from medrepro.tuning.recipe import Recipe

SECONDS_BETWEEN_CHECKPOINTS = 30.0
_LARGEST_GRADIENT = 1.0


def train(recipe: Recipe, checkpoints: Path, out: Path) -> Checkpoint:
    """Write the adapter into `out`. A finished run is kept too, so the same recipe is never trained twice."""
    file, batches = checkpoints / f"{recipe.digest()}.safetensors", recipe.batches()
    state = Checkpoint.read(file)
    resumed = len(state.steps)
    if resumed < len(batches):
        with _repeatable():
            _take_steps(recipe, batches, state, file)
    print(
        f"finetune ({recipe.base.name}): {len(batches) - resumed} new steps, {resumed} from a checkpoint",
        file=sys.stderr,
    )

    layers = sorted({name.removeprefix("base_model.model.").rpartition(".lora_")[0] for name in state.weights})
    config = _config(recipe, layers) | {"peft_type": "LORA", "base_model_name_or_path": recipe.base.id}
    write_text(out / ADAPTER[0], json.dumps(config, indent=1) + "\n")
    with replacing(out / ADAPTER[1]) as scratch:
        save_file({name: x.detach().cpu() for name, x in state.weights.items()}, scratch, {"format": "pt"})
    return state


def _config(recipe: Recipe, layers: list[str]) -> dict[str, Any]:
    return {"r": recipe.lora.rank, "lora_alpha": recipe.lora.alpha, "lora_dropout": 0.0, "target_modules": layers}


@contextmanager
def _repeatable() -> Iterator[None]:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    before = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before)


def _take_steps(recipe: Recipe, batches: list[tuple[int, list[str]]], state: Checkpoint, file: Path) -> None:
    model = TrainableModel(recipe.base)
    torch.manual_seed(seed_from(recipe.seed, "lora"))
    # It stays in evaluation mode: with no dropout, nothing after this draws a random number.
    adapted = PeftModel(model.network, LoraConfig(**_config(recipe, model.linear_layers()))).eval()
    trained = [parameter for parameter in adapted.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(trained, weight_decay=0.0)
    if state.steps:
        set_peft_model_state_dict(adapted, state.weights)
        optimiser.load_state_dict(optimiser.state_dict() | {"state": _by_parameter(state.moments)})
    runtime = f"{runtime_of(recipe.base, model.device)} peft {version('peft')}"
    state.runtimes = list(dict.fromkeys([*state.runtimes, runtime]))

    saved, done, steps = monotonic(), len(state.steps), len(batches)
    pace = 0.1 if sys.stderr.isatty() else 30
    label = f"finetune ({recipe.base.name})"
    with tqdm(desc=label, total=steps, initial=done, unit="step", smoothing=0, mininterval=pace, leave=False) as bar:
        for step, (epoch, items) in enumerate(batches[done:], start=done):
            optimiser.zero_grad()
            loss, tokens = _gradient(model, recipe, items)
            if not torch.nn.utils.clip_grad_norm_(trained, _LARGEST_GRADIENT).isfinite():
                raise MedreproError(
                    f"finetune.{recipe.base.name}: step {step + 1} gave no finite gradient. Lower its `rate`, or give "
                    "its base `dtype: bfloat16` or `float32`."
                )
            optimiser.param_groups[0]["lr"] = rate = recipe.rate(step, steps)
            optimiser.step()
            state.steps.append({"step": step + 1, "epoch": epoch, "loss": loss, "rate": rate, "tokens": tokens})
            last = step + 1 == steps
            if last or monotonic() - saved >= SECONDS_BETWEEN_CHECKPOINTS:
                state.weights = get_peft_model_state_dict(adapted, save_embedding_layers=False)
                moments = {} if last else optimiser.state_dict()["state"]
                state.moments = {f"{at}.{name}": x for at, some in moments.items() for name, x in some.items()}
                state.write(file)
                saved = monotonic()
            bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            bar.update()


def _by_parameter(moments: Tensors) -> dict[int, Tensors]:
    found = defaultdict[int, Tensors](dict)
    for key, moment in moments.items():
        at, _, name = key.partition(".")
        found[int(at)][name] = moment
    return dict(found)


def _gradient(model: TrainableModel, recipe: Recipe, items: list[str]) -> tuple[float, int]:
    """Add up the gradient of the mean loss over a batch's reply tokens, one example at a time to save memory."""
    examples = [(i, example.request, model.reply_ids(example)) for i in items for example in recipe.examples[i]]
    total, tokens = 0.0, sum(len(reply) for *_, reply in examples)
    for item_id, request, reply in examples:
        try:
            loss = model.loss(request, reply) / tokens
            loss.backward()
        except (MedreproError, torch.OutOfMemoryError) as error:
            raise MedreproError(f"finetune.{recipe.base.name}: cannot train on item {item_id}: {error}") from error
        total += loss.item()
    return total, tokens
