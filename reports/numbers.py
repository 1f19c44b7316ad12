"""Finding a number by its id, and showing it with its interval and n."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from reports.page import Amount, Cell, Grid, with_best
from schemas.results import AVERAGE

FEW_ITEMS = 100
SMALL_SAMPLE = "A small sample, above all with small models, shows the method, not medical ability."
# Scale, format, and the unit in running text.
_STYLES = {
    "percent": (100, "z.1f", "%"),
    "points": (100, "+z.1f", " points"),
    "plain": (1, "z.2f", ""),
    "mean": (1, ",.1f", ""),
    "p": (1, ".4f", ""),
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
    n_clusters: int
    undefined: str | None
    judge: str | None
    style: str = "percent"  # or points (a signed difference of percentages), plain, mean or p

    @property
    def count(self) -> int:
        """A rate's numerator."""
        return round((self.value or 0) * self.n)

    def interval(self, scale: float) -> list[float]:
        return [scale * end for end in (self.ci_low, self.ci_high) if end is not None]

    def printed(self, style: str = "") -> list[str]:
        """The value and the ends of its interval, as far as it has them."""
        scale, form, _ = _STYLES[style or self.style]
        known = (x for x in (self.value, self.ci_low, self.ci_high) if x is not None)
        return [format(scale * x, form).replace("-", "−") for x in known]

    @property
    def _size(self) -> str:
        return f"{self.n}" + (f", {self.n_failed} failed" if self.n_failed else "")

    def cell(self, style: str = "") -> Cell:
        """For a table. The style `count` shows a rate's numerator first."""
        if self.value is None:
            size = f" n={self._size}" if self.n + self.n_failed else ""
            return Cell("n/a", f"({self.undefined}){size}", self.id, Amount(None, None, None, self.n))
        if style == "count":
            value, *ends = self.printed("percent")
            detail = f"of {self._size}: {value}% ({' to '.join(ends)})"
            return Cell(str(self.count), detail, self.id, Amount(self.count, None, None, self.n))
        value, *ends = self.printed(style)
        scale = _STYLES[style or self.style][0]
        exact, low, high = (
            None if x is None else round(scale * x, 10) for x in (self.value, self.ci_low, self.ci_high)
        )
        detail = f"({' to '.join(ends)}) n={self._size}" if ends else f"n={self._size}"
        return Cell(value, detail, self.id, Amount(exact, low, high, self.n))

    def tally(self, count: int, *, of_n: bool = True) -> Cell:
        """One of the counts that stand beside this number, such as its unreadable replies."""
        out_of = self.n if of_n else self.n + self.n_failed
        return Cell(str(count), f"of {out_of}", self.id, Amount(count, None, None, out_of))

    def inline(self) -> Cell:
        """For a sentence."""
        if self.value is None:
            return Cell("n/a", f"({self.undefined})", self.id)
        value, *ends = self.printed()
        interval = f"{' to '.join(ends)}, " if ends else ""
        return Cell(value + _STYLES[self.style][2], f"({interval}n={self._size})", self.id)

    def __str__(self) -> str:
        cell = self.inline()
        return f"{cell.text} {cell.detail}"


class Numbers:
    """One protocol's numbers, and the curves behind its AUCs. `style_of` gives each metric its style."""

    def __init__(
        self,
        metrics: pl.DataFrame,
        curves: pl.DataFrame,
        protocol: str,
        style_of: Callable[[str], str] = lambda _: "percent",
    ) -> None:
        columns = [name for name in Number.__annotations__ if name != "style"]
        rows = metrics.filter(pl.col("protocol") == protocol).select("metric", *columns).iter_rows(named=True)
        self._protocol, self._curves = protocol, curves
        self.by_id = {row["id"]: Number(style=style_of(row.pop("metric")), **row) for row in rows}

    def get(self, model: str, dataset: str, condition: str, metric: str) -> Number | None:
        return self.by_id.get(f"{self._protocol}/{model}/{dataset}/{condition}/{metric}")

    def __getitem__(self, names: tuple[str, str, str, str]) -> Number:
        return self.by_id["/".join([self._protocol, *names])]

    def cell(self, model: str, dataset: str, condition: str, metric: str, style: str = "") -> Cell:
        number = self.get(model, dataset, condition, metric)
        return number.cell(style) if number else Cell("")

    def by_model(
        self, models: Iterable[str], dataset: str, columns: Mapping[str, Sequence[str]], caption: str, name: str
    ) -> Grid:
        """A row per model, with the best marked. `columns` gives each heading its condition and metric."""
        header = ["Model", *columns]
        rows = [[Cell(model), *(self.cell(model, dataset, *at) for at in columns.values())] for model in models]
        return Grid(caption, header, with_best(header, rows), name)

    def curve(self, auc: Number, kind: str) -> tuple[list[float], list[float]]:
        points = self._curves.filter(id=auc.id, kind=kind)
        return points["x"].to_list(), points["y"].to_list()


def dataset_title(dataset: str) -> str:
    return "Unweighted mean of the data sets" if dataset == AVERAGE else dataset
