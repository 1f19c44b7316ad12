"""Figures, in colours that colour-blind readers can tell apart, and with the same bytes on every run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from reports.numbers import Number

# Okabe and Ito's palette.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
GREY = "#555555"
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


@contextmanager
def drawing(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Saves the figure as SVG, PDF and PNG."""
    with matplotlib.rc_context(matplotlib.rcParamsDefault), matplotlib.rc_context({"svg.hashsalt": "medrepro"}):
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        path.parent.mkdir(parents=True, exist_ok=True)
        for kind, metadata in _UNDATED.items():
            figure.savefig(f"{path}.{kind}", dpi=150, metadata=metadata)


def paired_bars(
    rows: Mapping[str, Sequence[Number]],
    titles: tuple[str, str],
    path: Path,
    floors: Mapping[str, Sequence[Number]] | None = None,
) -> None:
    """Two panels of rates with intervals. `rows` gives each label its two numbers, and `floors` a diamond on each."""
    with drawing(path, 9, 1.2 + 0.36 * len(rows)) as figure:
        for side, (axes, title) in enumerate(zip(figure.subplots(1, 2, sharey=True), titles, strict=True)):
            for y, (label, pair) in enumerate(rows.items()):
                number = pair[side]
                axes.text(102, y, f"n={number.n}", va="center", fontsize=8, color=GREY)
                if number.value is None:
                    axes.text(2, y, "undefined", va="center", fontsize=9, style="italic", color=GREY)
                    continue
                axes.barh(y, 100 * number.value, height=0.6, color=COLOURS[side])
                axes.hlines(y, *number.interval(100), color="black", linewidth=1)
                axes.plot(100 * number.value, y, "o", color="black", markersize=3, clip_on=False)
                if floors and (floor := floors[label][side].value) is not None:
                    axes.plot(100 * floor, y, "D", color="white", markeredgecolor="black", markersize=6)
            axes.set(xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5), yticks=range(len(rows)), yticklabels=list(rows))
            axes.set_title(title, fontsize=10, loc="left")
            axes.spines[["top", "right"]].set_visible(False)
