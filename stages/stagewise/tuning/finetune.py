"""Train a LoRA adapter on the kept training references."""

import shutil
import sys
from pathlib import Path

import polars as pl

from medrepro.engines.pins import ADAPTER
from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.pipeline import paths
from medrepro.pipeline.cases import Case, read_cases
from medrepro.tuning.keeping import TRAINING as TRAINING
from medrepro.tuning.keeping import restore_adapter
from medrepro.tuning.recipe import Recipe
from schemas.finetune import FinetuneSettings, Training
from stages.stagewise.tracing import Trace, read_traces
from stages.stagewise.tuning.examples import training_examples
from stages.stagewise.tuning.overlap import write_trained_on


def run(dataset: str, adapter: str) -> None:
    recipe, out = recipe_of(dataset, adapter), paths.adapter(adapter)
    if not recipe.examples:
        raise MedreproError(
            f"finetune.{adapter}: the filter kept no reference, so there is nothing to train on. Raise its `limit`, or "
            "choose a stronger stagewise.reference."
        )
    digest, loss = recipe.digest(), paths.loss(dataset, adapter)
    if restore_adapter(digest, out, loss, paths.CHECKPOINTS):
        print(f"finetune ({adapter}): 0 new steps, {len(recipe.batches())} from a checkpoint", file=sys.stderr)
    else:
        from medrepro.tuning.training import train  # imports torch

        state = train(recipe, paths.CHECKPOINTS, out)
        Training(recipe=digest, runtimes=state.runtimes).write(out / TRAINING)
        write_text(loss, pl.DataFrame(state.steps).write_csv())
    _list_items(dataset, adapter)


def replay(packed_runs: Path, dataset: str, adapter: str) -> None:
    """`medrepro replay` trains nothing, and takes the loss curve from the pack."""
    _list_items(dataset, adapter)
    loss = paths.loss(dataset, adapter)
    shutil.copyfile(packed_runs / loss.relative_to(paths.RUNS), loss)


def take_if_current(dataset: str, adapter: str) -> None:
    """In a dry run, put the study's adapter in place of its stand-in, if training would give the same one again."""
    try:
        files = {name: (paths.TRAINED / adapter / name).resolve(strict=True) for name in ADAPTER}
        trained = Training.read(paths.TRAINED / adapter / TRAINING)
    except (OSError, MedreproError):  # it is not trained yet
        return
    if trained.recipe == recipe_of(dataset, adapter).digest():
        for name, file in files.items():
            (paths.adapter(adapter) / name).unlink()
            (paths.adapter(adapter) / name).symlink_to(file)


def _kept(dataset: str, adapter: str) -> list[tuple[Case, Trace]]:
    cases, kept = read_cases(dataset), read_traces(paths.finetune(dataset, adapter, "train-filter") / "kept.parquet")
    return [(cases[item_id], trace) for (item_id, _), trace in kept.items()]


def recipe_of(dataset: str, adapter: str) -> Recipe:
    settings = FinetuneSettings.read(paths.settings("finetune", adapter))
    examples = {case.item_id: training_examples(case, trace, settings) for case, trace in _kept(dataset, adapter)}
    return Recipe(settings.model, settings.lora, settings.seed, examples)


def _list_items(dataset: str, adapter: str) -> None:
    """List the items that the adapter learns from. Numbers rest on this list, and it needs no model."""
    base = FinetuneSettings.read(paths.settings("finetune", adapter)).model
    cases = (case for case, _ in _kept(dataset, adapter))
    write_trained_on(cases, paths.adapter(adapter), shown_images=base.sees_images)
