"""The chapter on repeats: how far each headline number moves when the sampled replies are drawn again."""

from collections.abc import Sequence

from reports.claims import listed
from reports.headlines import Results
from reports.page import Cell, Chapter, Grid, Section
from schemas.results import REPEAT_SD


def repeat_chapter(repeats: int, results: Sequence[Results]) -> Chapter:
    grids, once = [], []
    for each in results:
        rows = [
            [
                *(Cell(model), Cell(dataset), each.label(condition, metric)),
                each.numbers.cell(model, dataset, condition, metric),
                spread.cell(),
            ]
            for model in each.models
            for dataset, condition, metric in each.headlines_of(model, each.numbers)
            if (spread := each.spreads.get(model, dataset, condition, metric + REPEAT_SD))
        ]
        header = ["Model", "Data set", "Number", f"Mean of {repeats} runs", "Standard deviation"]
        if rows:
            grids.append(Grid(f"{each.title}: the spread between runs.", header, rows, f"repeats-{each.protocol}"))
        repeated = {number_id.split("/")[1] for number_id in each.spreads.by_id}
        once += [f"{model} in {each.protocol}" for model in each.models if model not in repeated]
    methods = (
        f"The tested models' sampled replies were drawn {repeats} times, on the same items and references. Their "
        "numbers are means of the runs, with the standard deviation between runs; n is that of one run."
    )
    caveats = [
        "Examples, curves, corrected rates, agreement with raters' labels and detectors' p-values are of the first run."
    ]
    if once:
        caveats.append(f"These ran once, as their replies are greedy or imported: {listed(once)}.")
    return Chapter("Repeats", [], caveats, [Section("The spread between runs", methods, grids=grids)], methods)
