"""The detectors' heat map, and their ROC and precision-recall curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from reports.figures import COLOURS, GREY, drawing, key_beside, shaded
from reports.numbers import Number, Numbers
from reports.page import Cell

_LINES = ("-", "--", "-.")


def heat_map(rows: Mapping[str, Sequence[Number | None]], models: list[str], path: Path) -> None:
    """Draw each detector's AUC under each model, with white for chance."""
    with drawing(path, 3.6 + 1.5 * len(models), 0.7 + 0.42 * len(rows)) as figure:
        axes, values = shaded(figure, rows.values(), "RdBu", "AUC (%)")
        for y, row in enumerate(rows.values()):
            for x, cell in enumerate(number.cell() if number else Cell("") for number in row):
                ink = "white" if abs(values[y, x] - 50) > 30 else "black"
                axes.text(x, y - 0.14, cell.text, ha="center", va="center", color=ink)
                if not np.isnan(values[y, x]):
                    axes.text(x, y + 0.26, cell.detail, ha="center", va="center", color=ink, fontsize=7)
        axes.set(xticks=range(len(models)), yticks=range(len(rows)), yticklabels=list(rows))
        axes.set_xticklabels(models, fontsize=9, rotation=20 if max(map(len, models)) > 18 else 0)


def curves(aucs: Mapping[str, Number | None], numbers: Numbers, prevalence: float, path: Path) -> None:
    """Draw the ROC and precision-recall curves. A detector's place in `aucs` sets its look in every figure."""
    with drawing(path, 10, 3.9) as figure:
        roc, pr = figure.subplots(1, 2)
        roc.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1, label="Chance")
        pr.axhline(prevalence, linestyle=":", color=GREY, linewidth=1)
        for place, (name, auc) in enumerate(aucs.items()):
            if auc and auc.value is not None:
                colour, line = COLOURS[place % len(COLOURS)], _LINES[place // len(COLOURS) % len(_LINES)]
                roc.plot(*numbers.curve(auc, "roc"), line, color=colour, linewidth=1.3, label=name)
                pr.plot(*numbers.curve(auc, "pr"), line, color=colour, linewidth=1.3)
        roc.set(xlabel="False positive rate", ylabel="Hallucinations found")
        pr.set(xlabel="Recall", ylabel="Precision")
        for axes in (roc, pr):
            axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        key_beside(figure)
