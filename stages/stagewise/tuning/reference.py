"""A reference trace for each item that an adapter may learn from."""

import sys

from medrepro.pipeline import paths
from medrepro.pipeline.cases import read_cases, split_of
from schemas.stagewise import ReferenceSettings
from stages.stagewise.reference import write_references
from stages.stagewise.tuning.overlap import fingerprint


def run(dataset: str, adapter: str) -> None:
    settings, key = ReferenceSettings.read(paths.settings("train-reference", adapter)), f"finetune.{adapter}"
    cases = read_cases(dataset)
    sample = split_of(cases, settings.split, settings.seed, key=f"{key}.split", dataset=dataset)[: settings.limit]
    # Any other split may be tested, now or later.
    elsewhere = {fingerprint(case) for case in cases.values() if case.split != settings.split}
    own = [case.item_id for case in sample if fingerprint(case) not in elsewhere]
    if repeats := len(sample) - len(own):
        print(f"{adapter}: left out {repeats} of {len(sample)} items, which another split repeats", file=sys.stderr)
    out = paths.finetune(dataset, adapter, "train-reference")
    write_references(settings, dataset, cases, own, paths.link("train-gold", adapter), out, key=key)
