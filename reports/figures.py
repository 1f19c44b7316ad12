"""Figures, in colours that colour-blind readers can tell apart, and with the same bytes on every run."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from numpy.typing import NDArray

from reports.numbers import Number

# Okabe and Ito's palette.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
GREY = "#555555"
_FILLS = (COLOURS[5], COLOURS[4])  # light enough for a black interval to show on them
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
_SETTINGS: dict[Any, Any] = {
    "svg.hashsalt": "medrepro",
    "svg.fonttype": "none",  # text stays text, in whatever script the viewer has a font for
    "pdf.fonttype": 42,  # many publishers refuse the default, Type 3
    "text.parse_math": False,
}


@contextmanager
def drawing(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure, then save it as SVG, PDF and PNG. No label is read as mathematics."""
    with matplotlib.rc_context(matplotlib.rcParamsDefault), matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        layout = ConstrainedLayoutEngine()
        figure = Figure(figsize=(width, height), layout=layout)
        yield figure
        layout.execute(figure)
        figure.set_layout_engine(None)  # or each format would lay it out again
        path.parent.mkdir(parents=True, exist_ok=True)
        for kind, metadata in _UNDATED.items():
            figure.savefig(f"{path}.{kind}", dpi=150, metadata=metadata)


def key_beside(figure: Figure) -> None:
    """Remove the box round each panel, and put the first panel's legend on their right."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", fontsize=9, frameon=False)


def shaded(
    figure: Figure, rows: Iterable[Sequence[Number | None]], colours: str, label: str
) -> tuple[Axes, NDArray[np.float64]]:
    """Draw a heat map of rates, and return its axes and percentages. A cell with no value is grey, and NaN."""
    values = 100 * np.array([[number.value if number else None for number in row] for row in rows], dtype=float)
    axes = figure.subplots()
    axes.set_facecolor("#dddddd")
    figure.colorbar(axes.imshow(values, cmap=colours, vmin=0, vmax=100, aspect="auto"), label=label)
    return axes, values


def paired_bars(
    rows: Mapping[str, Sequence[Number]],
    titles: tuple[str, str],
    path: Path,
    floors: Mapping[str, Sequence[Number]] | None = None,
) -> None:
    """Draw two panels of rates with intervals. Each label has two numbers, and `floors` adds a diamond to each."""
    with drawing(path, 9, 0.8 + 0.27 * len(rows)) as figure:
        panels = figure.subplots(1, 2)
        for side, (axes, title) in enumerate(zip(panels, titles, strict=True)):
            numbers, places = [pair[side] for pair in rows.values()], range(len(rows))
            values, lows, highs = _percentages(numbers)
            axes.hlines(places, 0, values, color=_FILLS[side], linewidth=12)  # quicker than a patch per bar
            axes.hlines(places, lows, highs, color="black", linewidth=1)
            axes.plot(values, places, "o", color="black", markersize=3, clip_on=False)
            if floors:
                marks = _percentages([floors[label][side] for label in rows])[0]
                axes.plot(marks, places, "D", color="white", markeredgecolor="black", markersize=5)
            for y, number in enumerate(numbers):
                axes.text(102, y, f"n={number.n}", va="center", fontsize=8, color=GREY)
                if number.value is None:
                    axes.text(2, y, "undefined", va="center", fontsize=9, style="italic", color=GREY)
            axes.set(xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5), yticks=[])
            axes.set_title(title, fontsize=10, loc="left")
            axes.spines[["top", "right"]].set_visible(False)
        panels[0].set_yticks(range(len(rows)), list(rows), fontsize=9)


def forest(rows: Mapping[str, tuple[Number, bool]], label: str, path: Path) -> None:
    """Draw a difference and its interval in each row. Its mark is filled if the flag beside it is set."""
    with drawing(path, 7, 0.9 + 0.27 * len(rows)) as figure:
        axes = figure.subplots()
        axes.axvline(0, color=GREY, linewidth=0.8)
        for place, (number, filled) in enumerate(rows.values()):
            _mark(axes, number, place, COLOURS[0], marker="o", markerfacecolor=COLOURS[0] if filled else "white")
        _label_rows(axes, list(rows), label)


def dots(rows: Mapping[str, Sequence[Number | None]], series: Sequence[str], label: str, path: Path) -> None:
    """Draw a value and its interval for each row and series."""
    with drawing(path, 7, 0.9 + (0.15 + 0.13 * len(series)) * len(rows)) as figure:
        axes = figure.subplots()
        for at, name in enumerate(series):
            style: dict[str, Any] = {"marker": "os^D"[at // len(COLOURS) % 4]}
            axes.plot([], [], color=COLOURS[at % len(COLOURS)], label=name, **style)
            for place, numbers in enumerate(rows.values()):
                offset = 0.7 * ((at + 0.5) / len(series) - 0.5)
                _mark(axes, numbers[at], place + offset, COLOURS[at % len(COLOURS)], **style)
        _label_rows(axes, list(rows), label)
        key_beside(figure)


def _mark(axes: Axes, number: Number | None, place: float, colour: str, **style: Any) -> None:
    if number and (amount := number.cell().amount) and amount.value is not None:
        axes.plot(np.array([amount.low, amount.high], dtype=float), [place, place], color=colour, linewidth=1.2)
        axes.plot(amount.value, place, color=colour, markersize=5, **style)


def _label_rows(axes: Axes, labels: list[str], measure: str) -> None:
    axes.set_yticks(range(len(labels)), labels, fontsize=9)
    axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=measure)
    axes.spines[["top", "right"]].set_visible(False)


def _percentages(numbers: Sequence[Number]) -> NDArray[np.float64]:
    """Return rows of values, lower ends and upper ends, in percent. What is missing is NaN, which is not drawn."""
    return np.asarray(100 * np.array([(n.value, n.ci_low, n.ci_high) for n in numbers], dtype=float).T)
