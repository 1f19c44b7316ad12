"""The training traces and the loss curves."""

from collections.abc import Mapping
from itertools import cycle, product
from pathlib import Path

import polars as pl
from matplotlib.ticker import MaxNLocator

from medrepro.errors import MedreproError
from reports.figures import COLOURS, drawing, key_beside
from reports.numbers import Numbers
from reports.page import Cell, Figure, Grid, Section
from reports.part import Models
from reports.provenance import judge_caption
from schemas.finetune import TITLES, FinetuneDesign

_FUNNEL = {"Generated": "generated", "Well formed": "well_formed", "Trained on": "kept"}


def sections(design: FinetuneDesign, models: Models, numbers: Numbers, folder: Path) -> list[Section]:
    curves = {name: _read_curve(Path(file)) for name, file in design.losses.items()}
    traces, losses = [], []
    for name, entry in design.adapters.items():
        funnel = numbers.cells(name, entry.dataset, "funnel", _FUNNEL.values(), "count")
        source = "imported" if entry.gold else design.reference or ""
        traces.append([Cell(name, f"on {entry.base}"), Cell(entry.dataset, entry.split), Cell(source), *funnel])
        ends = (Cell(f"{curves[name]['loss'][at]:.3f}") for at in (0, -1))
        losses.append([Cell(name), Cell(TITLES[entry.variant]), Cell(str(len(curves[name]))), *ends])
    judge = judge_caption(models[design.judge])
    grids = [
        Grid(f"Training traces. {judge}", ["Adapter", "Data set", "References", *_FUNNEL], traces, "finetune-traces"),
        Grid("Training loss.", ["Adapter", "Taught", "Steps", "First step", "Last step"], losses, "finetune-loss"),
    ]
    figure = Figure("finetune-loss", "Training loss at each step, in nats per reply token.")
    _draw(curves, folder / "figures" / figure.name)
    text = (
        "Each adapter learns from the references of its training split that are well formed and correct. A step's loss "
        "is that of its own batch, before the update. Variants learn different text, so their losses do not compare."
    )
    return [Section("Training", text, grids=grids, figures=[figure])]


def _read_curve(file: Path) -> pl.DataFrame:
    try:
        curve = pl.read_csv(file, glob=False).select(pl.col("step").cast(pl.Int64), pl.col("loss").cast(pl.Float64))
    except (OSError, pl.exceptions.PolarsError) as error:
        raise MedreproError(f"Cannot read the loss curve {file}. Run `dvc checkout` or `dvc repro`.") from error
    if curve.is_empty() or curve["loss"].has_nulls():
        raise MedreproError(f"The loss curve {file} lacks a step's loss. Run `dvc checkout` or `dvc repro`.")
    return curve


def _draw(curves: Mapping[str, pl.DataFrame], path: Path) -> None:
    with drawing(path, 9, 3.2) as figure:
        axes = figure.subplots()
        for (name, curve), (line, colour) in zip(curves.items(), cycle(product(["-", "--"], COLOURS))):
            dots = "." if len(curve) < 50 else ""
            axes.plot(curve["step"], curve["loss"], dots + line, color=colour, linewidth=1.3, label=name)
        axes.set(xlabel="Step", ylabel="Loss", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        key_beside(figure)
