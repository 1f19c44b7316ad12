"""Finding a number by its id, and showing it with its interval and n."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from medrepro.stats.paired import Difference
from reports.page import Amount, Cell, Grid, with_best
from schemas.results import AVERAGE

Subtract = Callable[[str, str], Difference | None]  # of two ids

FEW_ITEMS = 100
SMALL_SAMPLE = "A small sample, above all with small models, shows the method, not medical ability."
# Scale, format, and the unit in running text.
_STYLES = {
    "percent": (100, "z.1f", "%"),
    "points": (100, "+z.1f", " points"),
    "fine percent": (100, "z.2f", "%"),
    "fine points": (100, "+z.2f", " points"),
    "plain": (1, "z.2f", ""),
    "mean": (1, ",.1f", ""),
    "signed": (1, "+z.2f", ""),
    "p": (1, ".4f", ""),
}


@dataclass(frozen=True, kw_only=True)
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
    subtract: Subtract | None = field(default=None, compare=False, repr=False)

    def minus(self, other: "Number") -> Difference | None:
        """Return the paired difference of two numbers, or None if they cannot be paired."""
        return self.subtract(self.id, other.id) if self.subtract and other.subtract else None

    @property
    def count(self) -> int:
        """Recover a rate's numerator."""
        return round((self.value or 0) * self.n)

    def interval(self, scale: float) -> list[float]:
        return [scale * end for end in (self.ci_low, self.ci_high) if end is not None]

    def printed(self, style: str = "") -> list[str]:
        """Format the value and the ends of its interval, as far as it has them."""
        scale, form, _ = _STYLES[style or self.style]
        known = (x for x in (self.value, self.ci_low, self.ci_high) if x is not None)
        if (style or self.style) == "p":  # or a small one would be printed as 0
            return [format(x, form if x >= 0.0001 or not x else ".0e") for x in known]
        return [format(scale * x, form).replace("-", "−") for x in known]

    @property
    def _size(self) -> str:
        return f"{self.n}" + (f", {self.n_failed} failed" if self.n_failed else "")

    def cell(self, style: str = "") -> Cell:
        """Format the number for a table. The style `count` shows a rate's numerator first."""
        if self.value is None:
            size = f" n={self._size}" if self.n + self.n_failed else ""
            return Cell("n/a", f"({self.undefined}){size}", number_id=self.id, amount=Amount(None, None, None, self.n))
        if style == "count":
            value, *ends = self.printed("percent")
            detail = f"of {self._size}: {value}% ({' to '.join(ends)})"
            return Cell(str(self.count), detail, number_id=self.id, amount=Amount(self.count, None, None, self.n))
        value, *ends = self.printed(style)
        scale = _STYLES[style or self.style][0]
        low, high = (None if end is None else round(scale * end, 10) for end in (self.ci_low, self.ci_high))
        detail = f"({' to '.join(ends)}) n={self._size}" if ends else f"n={self._size}"
        return Cell(value, detail, number_id=self.id, amount=Amount(round(scale * self.value, 10), low, high, self.n))

    def tally(self, count: int, *, of_n: bool = True) -> Cell:
        """Format a count that stands beside this number, such as that of its unreadable replies. It has no id."""
        out_of = self.n if of_n else self.n + self.n_failed
        return Cell(str(count), f"of {out_of}", amount=Amount(count, None, None, out_of))

    def unreadable_and_failed(self) -> list[Cell]:
        return [self.tally(self.n_unreadable), self.tally(self.n_failed, of_n=False)]

    def inline(self) -> Cell:
        """Format the number for a sentence, with its unit."""
        if self.value is None:
            return Cell("n/a", f"({self.undefined})", number_id=self.id)
        value, *ends = self.printed()
        interval = f"{' to '.join(ends)}, " if ends else ""
        return Cell(value + _STYLES[self.style][2], f"({interval}n={self._size})", number_id=self.id)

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
        comparison: pl.DataFrame | None = None,
        subtract: Subtract | None = None,
    ) -> None:
        columns = [name for name in Number.__annotations__ if name not in ("style", "subtract")]
        rows = metrics.filter(pl.col("protocol") == protocol).select("metric", *columns).iter_rows(named=True)
        self._protocol, self._curves = protocol, curves
        self.by_id = {row["id"]: Number(style=style_of(row.pop("metric")), subtract=subtract, **row) for row in rows}
        figures = () if comparison is None else comparison.iter_rows(named=True)
        # The printed figures that stand for one of these numbers, each with its verdict.
        self.published = [row for row in figures if len(row["ids"]) == 1 and row["ids"][0] in self.by_id]

    def get(self, model: str, dataset: str, condition: str, metric: str) -> Number | None:
        return self.by_id.get(f"{self._protocol}/{model}/{dataset}/{condition}/{metric}")

    def __getitem__(self, names: tuple[str, str, str, str]) -> Number:
        return self.by_id["/".join([self._protocol, *names])]

    def cell(self, model: str, dataset: str, condition: str, metric: str, style: str = "") -> Cell:
        number = self.get(model, dataset, condition, metric)
        return number.cell(style) if number else Cell("")

    def cells(self, model: str, dataset: str, condition: str, metrics: Iterable[str], style: str = "") -> list[Cell]:
        return [self.cell(model, dataset, condition, metric, style) for metric in metrics]

    def by_model(
        self, models: Iterable[str], dataset: str, columns: Mapping[str, Sequence[str]], caption: str, name: str
    ) -> Grid:
        """Tabulate a row per model, and mark the best. `columns` maps each heading to a condition and metric."""
        header = ["Model", *columns]
        rows = [[Cell(model), *(self.cell(model, dataset, *at) for at in columns.values())] for model in models]
        return Grid(caption, header, with_best(header, rows), name)

    def curve(self, auc: Number, kind: str) -> tuple[list[float], list[float]]:
        points = self._curves.filter(id=auc.id, kind=kind)
        return points["x"].to_list(), points["y"].to_list()


def dataset_title(dataset: str) -> str:
    return "Unweighted mean of the data sets" if dataset == AVERAGE else dataset


def signed(style: str) -> str:
    """Return the style of a difference between two numbers of this style."""
    return style.replace("percent", "points") if _STYLES[style][0] == 100 else "signed"


def size_in_words(value: float, style: str) -> str:
    """Write the size of a difference between two numbers of this style, without its sign."""
    scale, form, unit = _STYLES[signed(style)]
    return format(scale * abs(value), form).lstrip("+") + unit
