"""`medrepro plan`: what `dvc repro` would do. It changes no artifact, and opens a connection only with --try."""

import argparse
import os
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from tabulate import tabulate

from medrepro.calls.prompts import OVERRIDES
from medrepro.calls.store import copy_store, open_store
from medrepro.engines.entry import amount
from medrepro.engines.needs import key_fault
from medrepro.engines.sizes import float32_warning
from medrepro.pipeline import paths
from medrepro.pipeline.declaration import Models
from medrepro.pipeline.workload import Workload
from medrepro.provenance.stale import stale_stages
from medrepro.stats.paired import detectable_difference
from medrepro.study.dry_run import Forecast, dry_run, most_images
from medrepro.study.faults import model_blockers, study_faults
from medrepro.study.install import require_pinned_version
from medrepro.study.preflight import can_be_tried, trial_faults
from medrepro.study.protocols import models_in_use, read_params, steps_of
from medrepro.study.settings import resolved_models, stage_settings
from schemas.params import Params
from schemas.protocol import SplitBlock

_DISCORDANT = (0.1, 0.3, 0.5)  # shares of the items that only one of two models gets right


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser(
        prog="medrepro plan", description="List stale stages, calls, their cost and blockers, without running anything."
    )
    summary = "also try each model that has calls to make, as a run does: servers get tiny requests, with no row"
    parser.add_argument("--try", dest="trial", action="store_true", help=summary)
    trial = parser.parse_args(arguments).trial
    if trial:
        import_module("huggingface_hub.constants")  # it reads HF_HUB_OFFLINE once, and must not see ours below
    else:
        os.environ["HF_HUB_OFFLINE"] = "1"
    require_pinned_version()
    params = read_params(paths.PARAMS)
    if blockers := study_faults(params):
        print("Stages and calls cannot be counted until params.yaml is mended.\n")
        busy = [name for name in models_in_use(params) if name in params.models]
        blockers += model_blockers(params, busy)
    else:
        models = resolved_models(params, offline=True)
        with patch.dict(os.environ, HF_HUB_OFFLINE="1"):  # counting downloads no data set
            forecast = print_forecast(params, models)
        _print_cost(params, forecast.workloads)
        _print_power(params, forecast.items)
        busy = list(dict.fromkeys(models if forecast.blockers else (w.model for w in forecast.workloads if w.needed)))
        for warning in filter(None, (float32_warning(models[name]) for name in busy)):
            print(f"warning: {warning}\n")
        blockers = forecast.blockers + forecast.stale_labels + model_blockers(params, busy)
        if trial:
            ready = [name for name in busy if can_be_tried(models[name]) and not model_blockers(params, [name])]
            blockers += trial_faults(
                params, models, ready, partial(most_images, params, stage_settings(params, models))
            )
    _print_keys(params, busy)
    if blockers:
        sys.exit("Blockers:" + "".join(f"\n- {blocker}" for blocker in dict.fromkeys(blockers)))
    print("No blockers." if trial or not busy else "No blockers. No server or checkpoint was tried: --try does that.")


def print_forecast(params: Params, models: Models, prompts: Path = OVERRIDES) -> Forecast:
    """Print the stages that would run and the calls that they would make, and return those."""
    settings = stage_settings(params, models)
    stale = stale_stages(params, settings)
    print(tabulate(stale.items(), ["Stale stage", "Why"]) if stale else "Every stage is up to date.", end="\n\n")
    forecast = dry_run(params, settings, [name for name in params.datasets if f"ingest@{name}" not in stale], prompts)
    # A stage that passed with failed calls does not try them again by itself.
    forecast.workloads = [
        w if w.stage in stale else replace(w, needed=0, prompt_tokens=0, reply_tokens=0) for w in forecast.workloads
    ]
    forecast.to_train = [name for name in forecast.to_train if f"finetune@{name}" in stale]
    _print_calls(forecast.workloads, forecast.notes, params.repeats)
    if forecast.to_train:
        print(f"To train, unless a checkpoint has the same settings and traces: {', '.join(forecast.to_train)}.\n")
    return forecast


def _print_calls(workloads: Sequence[Workload], notes: list[str], repeats: int) -> None:
    if not workloads:
        return
    rows = [(w.stage, w.model, w.stored, w.needed, w.prompt_tokens, w.reply_tokens) for w in workloads]
    totals = ("Total", "", *(sum(column) for column in list(zip(*rows, strict=True))[2:]))
    header = ["Stage", "Model", "Stored", "Needed", "~Tokens in", "~Tokens out"]
    print(tabulate([*rows, totals], header, intfmt=",", disable_numparse=[0, 1]), end="\n\n")
    if any(work.needed for work in workloads):
        print("Needed calls assume that every reference still to come is kept, and that no reply is asked for twice.")
    if any(work.needed and work.stage.startswith("detect@") for work in workloads):
        print("Those of `detect` are a guess: how many NLI pairs it takes depends on how far the samples differ.")
    if any(work.needed and work.stage.startswith("factcheck@") for work in workloads):
        print("Those of `factcheck` are the most that it can take: a debate or a panel may end sooner.")
    print(*notes, "", sep="\n")
    if any(work.needed for work in workloads) and repeats > 1:
        print("With repeats, a judge is counted for each, though it marks an unchanged reply only once.\n")


def _print_cost(params: Params, workloads: Sequence[Workload]) -> None:
    if not params.prices:
        return
    with TemporaryDirectory() as scratch:
        copy_store(paths.STORE, copy := Path(scratch, paths.STORE.name))
        with open_store(copy) as store:
            spent = store.spent()
    to_come = {
        name: sum(price.of(work.prompt_tokens, work.reply_tokens) for work in workloads if work.model == name)
        for name, price in params.prices.items()
    }
    costs = {name: (spent.get(name, 0), to_come.get(name, 0)) for name in to_come | spent}
    costs["Total"] = sum(spent.values()), sum(to_come.values())
    rows = [(name, *map(amount, own)) for name, own in costs.items()]
    print(
        tabulate(rows, ["Model", "Spent", "~Cost to come"], disable_numparse=True, colalign=["left", "right", "right"])
    )
    if params.budget is not None:
        enough = "covers that" if sum(costs["Total"]) <= params.budget else "would stop the run before its end"
        print(f"The budget of {params.budget:g} {enough}, if the tokens are as guessed above.")
    print()


def _print_keys(params: Params, busy: Sequence[str]) -> None:
    """Say which part of the study needs each key, so that a part can be dropped where a key is not to be had."""
    stages = defaultdict[str, dict[str, None]](dict)
    for step in steps_of(params):
        for name in step.readers:
            stages[name][f"{step.protocol.name} ({step.stage.name})"] = None
    rows = [
        (entry.api_key_env, key_fault(entry) or "is set", name, ", ".join(stages[name]))
        for name in busy
        if (entry := params.models[name]).api_key_env and not entry.batch
    ]
    if rows:
        print(tabulate(sorted(rows), ["Key", "", "Model", "Needed for"], disable_numparse=True), end="\n\n")


def _print_power(params: Params, items: Mapping[str, Mapping[str, int]]) -> None:
    def detectable(size: int, discordant: float) -> str:
        gap = detectable_difference(size, discordant)
        return "none" if gap is None else f"{100 * gap:.1f} points"

    rows = [
        (name, dataset, size, *(detectable(size, share) for share in _DISCORDANT))
        for name, block in params.blocks.items()
        for dataset in block.datasets
        if isinstance(block, SplitBlock) and block.models and (size := block.tested(items.get(dataset, {})))
    ]
    if rows:
        print("The difference in accuracy that a contrast can detect, with a power of 80% at the level 5%:")
        header = ["Protocol", "Data set", "Items", *(f"If they disagree on {share:.0%}" for share in _DISCORDANT)]
        print(tabulate(rows, header, intfmt=",", disable_numparse=[0, 1]))
        print("It is larger where items share an image or a case, a filter drops some, or several tests are made.\n")
