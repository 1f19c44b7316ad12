"""How far verdicts agree with the people's. A positive is a text that is wrong."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from medrepro.pipeline.cases import text_split
from medrepro.pipeline.evidence import Number, Observation, Observations
from schemas.judges import AgreementSettings, BaselineSettings

Item = Mapping[str, Any]  # a row of `Ratings`


def rated_items(dataset: str, settings: AgreementSettings | BaselineSettings) -> Sequence[Item]:
    return text_split(dataset, settings.split, settings.seed, key="judges.split")[: settings.limit]


def against_people(items: Sequence[Item], flagged: Observations, prefix: str = "") -> Iterator[Number]:
    """Yield the numbers of each task, and of each subset of it. `flagged` says which items were called wrong."""
    conditions: dict[str, list[Item]] = {}
    for item in items:
        for condition in (item["task"], f"{item['task']}-{item['subset']}"):
            conditions.setdefault(prefix + condition, []).append(item)
    for condition, some in conditions.items():
        truth = {item["item_id"]: item["wrong"] for item in some}
        agrees = {i: replace(flagged[i], value=flagged[i].value == wrong) for i, wrong in truth.items()}
        yield Number(condition, "agreement", agrees)
        yield Number(condition, "sensitivity", {i: seen for i, seen in agrees.items() if truth[i]})
        yield Number(condition, "specificity", {i: seen for i, seen in agrees.items() if not truth[i]})
        pairs: dict[str, Observation] = {i: replace(flagged[i], truth=wrong) for i, wrong in truth.items()}
        # Against one label only, kappa is 0 however good the judge is.
        alike = "the people gave every item the same label" if len(set(truth.values())) < 2 else None
        yield Number(condition, "kappa", pairs, estimator="kappa", undefined=alike)
