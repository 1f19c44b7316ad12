"""Finding a number by its id, and showing it with its interval and n."""

from dataclasses import dataclass

import polars as pl

from reports.page import Cell


@dataclass(frozen=True)
class Number:
    id: str
    value: float | None
    ci_low: float
    ci_high: float
    n: int
    n_failed: int
    n_unreadable: int
    undefined: str | None

    def cell(self, style: str = "percent") -> Cell:
        """`style` is percent, points (a signed difference of percentages), count or plain."""
        n = f"n={self.n}" + (f", {self.n_failed} failed" if self.n_failed else "")
        if self.value is None:
            return Cell("n/a", f"({self.undefined}) {n}", self.id)
        if style == "count":
            return Cell(str(round(self.value * self.n)), f"of {n.removeprefix('n=')}", self.id)
        scale, form = {"percent": (100, "z.1f"), "points": (100, "+z.1f"), "plain": (1, "z.2f")}[style]
        value, low, high = (format(scale * x, form).replace("-", "−") for x in (self.value, self.ci_low, self.ci_high))
        return Cell(value, f"({low} to {high}) {n}", self.id)


class Numbers:
    """One protocol's numbers."""

    def __init__(self, metrics: pl.DataFrame, protocol: str) -> None:
        rows = metrics.filter(pl.col("protocol") == protocol).select(*Number.__annotations__).iter_rows()
        self._protocol, self.by_id = protocol, {row[0]: Number(*row) for row in rows}

    def get(self, model: str, dataset: str, condition: str, metric: str) -> Number | None:
        return self.by_id.get(f"{self._protocol}/{model}/{dataset}/{condition}/{metric}")

    def cell(self, model: str, dataset: str, condition: str, metric: str, style: str = "percent") -> Cell:
        number = self.get(model, dataset, condition, metric)
        return number.cell(style) if number else Cell("")
