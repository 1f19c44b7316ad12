"""`medrepro plan`: what `dvc repro` would do, with no model loaded, no connection opened and no artifact changed."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace

from tabulate import tabulate

from medrepro.pipeline import paths
from medrepro.pipeline.workload import Workload
from medrepro.study.dry_run import rehearse
from medrepro.study.faults import model_blockers, study_faults
from medrepro.study.protocols import models_in_use, read_study
from medrepro.study.settings import resolved_models, stage_settings
from medrepro.study.stale import stale_stages


def run() -> None:
    os.environ["HF_HUB_OFFLINE"] = "1"
    params = read_study(paths.PARAMS)
    if blockers := study_faults(params):
        print("Stages and calls cannot be counted until params.yaml is mended.\n")
        blockers += model_blockers(params, models_in_use(params))
    else:
        settings = stage_settings(params, resolved_models(params, offline=True))
        stale = stale_stages(params, settings)
        print(tabulate(stale.items(), ["Stale stage", "Why"]) if stale else "Every stage is up to date.", end="\n\n")
        workloads, notes, blockers = rehearse(
            params, settings, [n for n in params.datasets if f"ingest@{n}" not in stale]
        )
        # A stage that passed with failed calls does not try them again by itself.
        workloads = [
            w if w.stage in stale else replace(w, needed=0, prompt_tokens=0, reply_tokens=0) for w in workloads
        ]
        _print_calls(workloads, notes)
        if training := [name for name in params.finetune if f"finetune@{name}" in stale]:
            print(f"To train, unless a checkpoint has the same settings and traces: {', '.join(training)}.\n")
        busy = models_in_use(params) if blockers else [work.model for work in workloads if work.needed]
        blockers += model_blockers(params, busy)
    if blockers:
        sys.exit("Blockers:" + "".join(f"\n- {blocker}" for blocker in dict.fromkeys(blockers)))
    print("No blockers.")


def _print_calls(workloads: Sequence[Workload], notes: list[str]) -> None:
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
