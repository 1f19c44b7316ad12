"""Figures, in colours that colour-blind readers can tell apart, and with the same bytes on every run."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from reports.numbers import Number

_COLOURS = {"Fix": "#0072B2", "Break": "#D55E00"}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def fix_and_break(rows: Mapping[str, tuple[Number, Number]], path: Path) -> None:
    """Two panels of bars with intervals. `rows` gives each label its Fix and its Break."""
    with matplotlib.rc_context(matplotlib.rcParamsDefault), matplotlib.rc_context({"svg.hashsalt": "medrepro"}):
        figure = Figure(figsize=(9, 1.2 + 0.36 * len(rows)), layout="constrained")
        panels = figure.subplots(1, 2, sharey=True)
        titles = ["Fix: wrong answers made right (%)", "Break: right answers made wrong (%)"]
        for side, (axes, title, colour) in enumerate(zip(panels, titles, _COLOURS.values(), strict=True)):
            for y, number in enumerate(pair[side] for pair in rows.values()):
                axes.text(102, y, f"n={number.n}", va="center", fontsize=8, color="#555555")
                if number.value is None:
                    axes.text(2, y, "undefined", va="center", fontsize=9, style="italic", color="#555555")
                else:
                    axes.barh(y, 100 * number.value, height=0.6, color=colour)
                    axes.hlines(y, 100 * number.ci_low, 100 * number.ci_high, color="black", linewidth=1)
                    axes.plot(100 * number.value, y, "o", color="black", markersize=3, clip_on=False)
            axes.set(xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5), yticks=range(len(rows)), yticklabels=list(rows))
            axes.set_title(title, fontsize=10, loc="left")
            axes.spines[["top", "right"]].set_visible(False)
        path.parent.mkdir(parents=True, exist_ok=True)
        for kind, metadata in _UNDATED.items():
            figure.savefig(f"{path}.{kind}", dpi=150, metadata=metadata)
