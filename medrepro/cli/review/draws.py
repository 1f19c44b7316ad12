"""A seeded draw of a judged rate's items, stratified by the verdict, and its record."""

from collections.abc import Mapping, Set
from dataclasses import asdict
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.config import Config, suggest
from medrepro.files.hashing import digest
from medrepro.pipeline import paths
from medrepro.pipeline.labels import Label
from medrepro.pipeline.review import Rate, judged_rates, kind_of
from medrepro.provenance.loading import Study
from medrepro.stats.corrected import allocation
from medrepro.study.protocols import built_in
from schemas.results import AVERAGE, FLOORS, REFERENCES
from stages.score import Name


class Draw(Config):
    """Every item of a rate as it was when it was drawn from. `cases` maps the ids in a form to the drawn ones."""

    format_version: int = 1
    number: str
    rows: list[dict[str, Any]]  # the fields of each item's `Label` that are set
    cases: dict[str, str]

    @property
    def labels(self) -> dict[str, Label]:
        return {str(row["item_id"]): Label(**row) for row in self.rows}

    def save(self) -> None:
        self.write(paths.DRAWS / f"{digest(self.json_text())[:16]}.json")


def draws_behind(cases: Set[str]) -> dict[str, tuple[Draw, Label]]:
    """Map each case to its draw and its place there. Of several draws, that is the one most like the form."""
    saved = map(Draw.read, sorted(paths.DRAWS.glob("*.json"), key=lambda file: file.stat().st_mtime_ns))
    found: dict[str, tuple[Draw, Label]] = {}
    for each in sorted(saved, key=lambda each: len(cases & each.cases.keys()) / max(1, len(cases | each.cases.keys()))):
        labels = each.labels
        found |= {case: (each, labels[item_id]) for case, item_id in each.cases.items()}
    return found


def reviewable(study: Study, models: Mapping[str, object]) -> list[str]:
    """List the ids of the judged rates of single runs."""
    numbers = study.numbers.drop_nulls(["judge", "value"]).select(*Name._fields).iter_rows()
    return [
        "/".join(name)
        for name in map(Name._make, numbers)
        if name.model in models and not {name.model, name.dataset} & {AVERAGE, FLOORS, REFERENCES}
        if (protocol := built_in().get(name.protocol)) and kind_of([*protocol.judged], name.condition, name.metric)
    ]


def rate_of(number_id: str, known: list[str]) -> Rate:
    if number_id not in known:
        raise MedreproError(f"{number_id} is no judged rate of one model on one data set; {suggest(number_id, known)}")
    name = Name(*number_id.split("/"))
    settings, wanted = built_in()[name.protocol].review_settings, {(name.condition, name.metric)}
    return next(judged_rates(settings, name.protocol, name.dataset, name.model, wanted))


def draw(number_id: str, rate: Rate, size: int, seed: int) -> Draw:
    """Take the first items of each verdict in one seeded order, so that a larger draw holds every smaller one."""
    order = sorted((i for i, item in rate.items.items() if not item.settled), key=lambda i: digest(seed, "review", i))
    strata = {mark: [i for i in order if rate.items[i].verdict == (mark == "y")] for mark in "ny"}
    rows, cases = list[dict[str, Any]](), dict[str, str]()
    for (mark, members), count in zip(
        strata.items(), allocation([len(each) for each in strata.values()], size), strict=True
    ):
        for place, item_id in enumerate(members):
            label = (
                unlabelled(rate, item_id)
                if place < count
                else Label(condition=rate.condition, metric=rate.metric, item_id=item_id)
            )
            row = asdict(label) | {"stratum": mark, "chance": f"{count / len(members):.6g}", "drawn": place < count}
            rows.append({name: value for name, value in row.items() if value})
            cases |= {"c" + digest(number_id, item_id, label.text_id)[:12]: item_id} if place < count else {}
    return Draw(number=number_id, rows=rows, cases=cases)


def unlabelled(rate: Rate, item_id: str) -> Label:
    item = rate.items[item_id]
    ids = {"text_id": item.text_id, "last_key": item.last_key, "source_id": item.source_id}
    return Label(condition=rate.condition, metric=rate.metric, item_id=item_id, drawn=False, row=0, **ids)
