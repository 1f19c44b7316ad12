"""Keep the training references that are well formed and correct."""

from medrepro.pipeline import paths
from schemas.stagewise import FilterSettings
from stages.stagewise.filter import filter_references


def run(dataset: str, adapter: str) -> None:
    source, out = (paths.finetune(dataset, adapter, stage) for stage in ("train-reference", "train-filter"))
    filter_references(FilterSettings.read(paths.settings("train-filter")), dataset, source, out)
