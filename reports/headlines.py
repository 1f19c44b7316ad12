"""A protocol's numbers, as the chapters that serve every protocol see them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import polars as pl

from reports.claims import listed
from reports.numbers import Number, Numbers, Subtract, signed
from reports.page import Cell
from reports.part import Part
from reports.review import style_of as review_style
from schemas.results import AVERAGE, HOLM, P_VALUE, REPEAT_SD, REPEAT_SE


@dataclass(frozen=True, kw_only=True)
class Results:
    protocol: str
    part: Part[Any]
    title: str
    models: list[str]
    headlines: Sequence[str]  # patterns of condition/metric
    numbers: Numbers  # as its own chapter has them
    contrasts: Numbers
    spreads: Numbers

    @property
    def every_number(self) -> list[Number]:
        return [number for some in (self.numbers, self.contrasts, self.spreads) for number in some.by_id.values()]

    def sizes(self) -> str:
        """Say how many items each data set's first headline number rests on."""
        counts = defaultdict[tuple[str, str], list[int]](list)
        for model in self.models:
            names = {name[0]: name for name in reversed(list(self.headlines_of(model, self.numbers)))}
            for dataset, name in sorted(names.items()):
                counts[dataset, self.label(*name[1:]).text].append(self.numbers[model, *name].n)
        sizes = [
            f"{' to '.join(f'{n:,}' for n in sorted({min(each), max(each)}))} on {dataset} ({what})"
            for (dataset, what), each in counts.items()
            if dataset != AVERAGE
        ]
        return f"The items scored per model were {listed(sizes)}." if sizes else ""

    def label(self, condition: str, metric: str) -> Cell:
        return Cell(self.part.label(self.protocol, condition, metric), code=label_of(condition, metric))

    def is_headline(self, condition: str, metric: str) -> bool:
        return self._place(condition, metric) is not None

    def headlines_of(self, model: str, among: Numbers) -> Iterator[tuple[str, str, str]]:
        """Yield the data set, condition and metric of each headline number of a model or a contrast, means first."""
        plain = {tuple(number_id.split("/")[2:]) for number_id in self.numbers.by_id}
        names = [
            name for name in plain if "." not in name[2] and self.is_headline(*name[1:]) and among.get(model, *name)
        ]
        for *_, dataset, condition, metric in sorted((self._place(*n[1:]), n[0] != AVERAGE, *n) for n in names):
            yield str(dataset), str(condition), str(metric)

    def _place(self, condition: str, metric: str) -> int | None:
        places = (at for at, pattern in enumerate(self.headlines) if fnmatchcase(f"{condition}/{metric}", pattern))
        return next(places, None)


@dataclass(frozen=True, kw_only=True)
class Tables:
    """All that `score` and `compare` wrote."""

    metrics: pl.DataFrame
    curves: pl.DataFrame
    comparison: pl.DataFrame
    contrasts: Collection[str]
    subtract: Subtract

    def results(self, protocol: str, part: Part[Any], models: list[str]) -> Results:
        """Sort a protocol's numbers, so that its chapter meets no contrast among its models, nor a spread."""

        def plain(metric: str) -> str:
            return "plain" if metric == "kappa" else review_style(metric) or part.style_of(metric.partition(".")[0])

        def of_contrast(metric: str) -> str:
            return "p" if metric.endswith((P_VALUE, HOLM)) else signed(plain(metric))

        def of_spread(metric: str) -> str:
            return plain(metric.rpartition("_repeat_")[0]).replace("points", "percent")

        contrast = pl.col("model").is_in(list(self.contrasts))
        spread = pl.col("metric").str.contains(f"({REPEAT_SD}|{REPEAT_SE})$")
        own = self.metrics.filter(~contrast & ~spread)
        return Results(
            protocol=protocol,
            part=part,
            title=part.title,
            models=models,
            headlines=part.headlines,
            numbers=Numbers(own, self.curves, protocol, plain, self.comparison, self.subtract),
            contrasts=Numbers(self.metrics.filter(contrast), self.curves, protocol, of_contrast),
            spreads=Numbers(self.metrics.filter(~contrast & spread), self.curves, protocol, of_spread),
        )


def label_of(condition: str, metric: str) -> str:
    """Name a number by the last two parts of its id."""
    return f"{condition}/{metric}"
