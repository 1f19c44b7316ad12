"""Which items are tested, and which train the probe and the question prior."""

from collections import defaultdict
from collections.abc import Mapping

from medrepro.pipeline.cases import Case, split_of
from schemas.data import in_sample_order
from schemas.detection import SampleSettings


def select(dataset: str, cases: Mapping[str, Case], settings: SampleSettings) -> dict[str, str]:
    """Give each item its use. Training takes whole images, and none that is anywhere in the test split."""
    held_out = split_of(cases, settings.split, settings.seed, key="detection.split", dataset=dataset)
    uses = {case.item_id: "test" for case in held_out[: settings.limit]}
    groups, pictures = {case.group for case in held_out}, {picture for case in held_out for picture in case.pictures}

    by_group: dict[str, list[str]] = defaultdict(list)
    for case in cases.values():
        if case.split == settings.train_split:
            shared = case.group in groups or not pictures.isdisjoint(case.pictures)
            uses[case.item_id] = "shared" if shared else "spare"
            by_group[case.group] += [] if shared else [case.item_id]
    room = settings.train_rows
    for group in in_sample_order(by_group, settings.seed):
        if len(by_group[group]) <= room:
            uses |= dict.fromkeys(by_group[group], "train")
            room -= len(by_group[group])
    return uses
