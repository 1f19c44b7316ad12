"""A model's failure fingerprint."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from reports.figures import drawing, shaded
from reports.numbers import Number


def fingerprint(rows: Mapping[str, Sequence[Number]], nodes: list[str], path: Path) -> None:
    """Draw a heat map of nodes by condition, darker where the model fails, with each value in its cell."""
    with drawing(path, 9, 3.9) as figure:
        axes, values = shaded(figure, rows.values(), "Blues_r", "Score (%)")
        for y, row in enumerate(rows.values()):
            for x, number in enumerate(row):
                text, ink = f"{number.cell().text}  n={number.n}", "white" if values[y, x] < 35 else "black"
                axes.text(x, y, text, ha="center", va="center", color=ink, fontsize=9)
        axes.set_xticks(range(len(nodes)), nodes, fontsize=9)
        axes.set_yticks(range(len(rows)), list(rows), fontsize=9)
        axes.tick_params(top=False, bottom=False, left=False, labeltop=True, labelbottom=False)
