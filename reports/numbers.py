"""Finding a number by its id, and showing it with its interval and n."""

from dataclasses import dataclass

import polars as pl

from reports.page import Cell
from schemas.results import AVERAGE

FEW_ITEMS = 100
SMALL_SAMPLE = "A small sample, above all with small models, shows the method, not medical ability."
_STYLES = {
    "percent": (100, "z.1f"),
    "points": (100, "+z.1f"),
    "plain": (1, "z.2f"),
    "mean": (1, ",.1f"),
    "p": (1, ".4f"),
}


@dataclass(frozen=True)
class Number:
    id: str
    value: float | None
    ci_low: float | None
    ci_high: float | None
    n: int
    n_failed: int
    n_unreadable: int
    undefined: str | None
    judge: str | None

    @property
    def count(self) -> int:
        """A rate's numerator."""
        return round((self.value or 0) * self.n)

    def interval(self, scale: float) -> list[float]:
        return [scale * end for end in (self.ci_low, self.ci_high) if end is not None]

    def cell(self, style: str = "percent") -> Cell:
        """`style` is percent, points (a signed difference of percentages), count, plain, mean or p."""
        n = f"n={self.n}" + (f", {self.n_failed} failed" if self.n_failed else "")
        if self.value is None:
            return Cell("n/a", f"({self.undefined}) {n}" if self.n + self.n_failed else f"({self.undefined})", self.id)
        if style == "count":
            return Cell(str(self.count), f"of {n.removeprefix('n=')}", self.id)
        scale, form = _STYLES[style]
        value, *ends = (format(x, form).replace("-", "−") for x in (scale * self.value, *self.interval(scale)))
        return Cell(value, f"({' to '.join(ends)}) {n}" if ends else n, self.id)


class Numbers:
    """One protocol's numbers, and the curves behind its AUCs."""

    def __init__(self, metrics: pl.DataFrame, curves: pl.DataFrame, protocol: str) -> None:
        rows = metrics.filter(pl.col("protocol") == protocol).select(*Number.__annotations__).iter_rows()
        self._protocol, self._curves, self.by_id = protocol, curves, {row[0]: Number(*row) for row in rows}

    def get(self, model: str, dataset: str, condition: str, metric: str) -> Number | None:
        return self.by_id.get(f"{self._protocol}/{model}/{dataset}/{condition}/{metric}")

    def __getitem__(self, names: tuple[str, str, str, str]) -> Number:
        return self.by_id["/".join([self._protocol, *names])]

    def cell(self, model: str, dataset: str, condition: str, metric: str, style: str = "percent") -> Cell:
        number = self.get(model, dataset, condition, metric)
        return number.cell(style) if number else Cell("")

    def curve(self, auc: Number, kind: str) -> tuple[list[float], list[float]]:
        points = self._curves.filter(id=auc.id, kind=kind)
        return points["x"].to_list(), points["y"].to_list()


def dataset_title(dataset: str) -> str:
    return "Unweighted mean of the data sets" if dataset == AVERAGE else dataset
