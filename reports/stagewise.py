"""The stage-wise diagnosis in a report."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

from medrepro.engines.entry import Model
from reports.figures import paired_bars
from reports.numbers import FEW_ITEMS, SMALL_SAMPLE, Numbers, dataset_title
from reports.page import Cell, Figure, Grid, Section
from schemas.report import StagewiseDesign
from schemas.results import AVERAGE, REFERENCES

_RUNS = {
    "baseline": "Baseline",
    "rep-v": "Reference V",
    "rep-k": "Reference K",
    "rep-vk": "Reference V and K",
    "own-vk": "Control: its own V and K",
    "other-vk": "Control: another item's V and K",
    "no-image": "Control: no image",
}
# Heading: condition, metric, the metric of the judge's agreement with people.
_MAIN = {
    "Accuracy": ("baseline", "accuracy", "kappa_acc"),
    "H_V": ("rep-k", "h_v", "kappa_h_v"),
    "H_K": ("rep-v", "h_k", "kappa_h_k"),
    "H_R": ("rep-vk", "h_r", "kappa_h_r"),
}


def caveats(design: StagewiseDesign, models: Mapping[str, Model], numbers: Numbers) -> Iterator[str]:
    for dataset in design.datasets:
        kept = numbers.get(REFERENCES, dataset, "funnel", "kept")
        if kept and kept.count < FEW_ITEMS:
            yield f"{dataset}: only {kept.count} items passed the filter. {SMALL_SAMPLE}"
    judge = models[design.judge]
    if judge.engine == "nli":
        yield (
            f"The judge, {judge.name}, is an NLI model. It never sees the image, so H_V, H_K and H_R measure only "
            "contradiction of the reference, which may itself be wrong. They cannot be compared with the paper's."
        )
    elif not judge.sees_images:
        yield f"The judge, {judge.name}, sees no image, so H_V measures only disagreement with the reference."
    for name in design.models:
        if name in design.own_reference:
            yield f"{name} is its own reference. " + (
                "Its reference stages are another sample of its own, picked for ending in a right answer."
                if design.generation.temperature
                else "At temperature 0 it repeats the traces that passed the filter, so its accuracy means nothing."
            )
        if name in design.own_judge:
            yield f"{name} judges its own traces."
    for name, trace_format in design.trace_formats.items():
        if not models[name].sees_images:
            yield f"{name} was shown no images."
        if trace_format == "sections":
            yield (
                f"{name} wrote one section per call, of at most {design.generation.section_tokens} tokens"
                + (", from opening words that it was given" if models[name].continues_replies else "")
                + ". The paper asks for a whole trace in one call."
            )
    yield (
        "Only items that the reference answered correctly are scored, and its stages may hint at the answer. "
        "Accuracy here cannot be compared with accuracy on the whole split, nor across sets of references."
    )


def sections(design: StagewiseDesign, models: Mapping[str, Model], numbers: Numbers, folder: Path) -> list[Section]:
    judge = f"Judge: {design.judge} ({models[design.judge].id})."
    datasets = [AVERAGE, *design.datasets] if len(design.datasets) > 1 else design.datasets
    if not design.models:
        return [_references(design, numbers, judge)]
    found = [
        _main(design, datasets, numbers, judge),
        _replacements(design, datasets, numbers, judge, folder),
        _references(design, numbers, judge),
        _readability(design, numbers),
        _agreement(design, numbers, judge),
    ]
    return [section for section in found if section.grids]


def _main(design: StagewiseDesign, datasets: list[str], numbers: Numbers, judge: str) -> Section:
    grids = [
        Grid(
            f"{dataset_title(dataset)}. {judge}",
            ["Model", *(f"{heading} {'↑' if heading == 'Accuracy' else '↓'}" for heading in _MAIN)],
            [
                [Cell(m), *(numbers.cell(m, dataset, c, metric) for c, metric, _ in _MAIN.values())]
                for m in design.models
            ],
        )
        for dataset in datasets
    ]
    text = (
        "ClinHallu's main table (Yang et al. 2026, arXiv 2606.14697), from this study's own runs. H_V, H_K and H_R are "
        "the hallucination rates of visual recognition (V), knowledge recall (K) and reasoning (R). In percent, with "
        "95% intervals clustered by image."
    )
    return Section("Accuracy and hallucination by stage", text, grids=grids)


def _replacements(design: StagewiseDesign, datasets: list[str], numbers: Numbers, judge: str, folder: Path) -> Section:
    columns = {
        "Accuracy": ("accuracy", "percent"),
        "Δ accuracy": ("delta_accuracy", "points"),
        "Fix": ("fix", "percent"),
        "Break": ("break", "percent"),
    }
    text = (
        "The model is given some stages and writes the rest. Δ accuracy is the paired difference from the baseline, in "
        "points. Fix is the share of wrong baseline answers that became right, and Break the share of right ones that "
        "became wrong."
    )
    if any(name.endswith("/reference_gain") for name in numbers.by_id):
        columns["Reference gain"] = ("reference_gain", "points")
        text += " Reference gain is the accuracy with the reference's V and K minus that of the control."
    if not any("/own-vk/" in name for name in numbers.by_id):
        text += " Sampling again fixes and breaks answers by itself: the own_stages control, off here, shows how many."

    grids, figures = [], []
    for dataset in datasets:
        rows, bars = [], {}
        for model, (run, title) in product([*design.models, AVERAGE], _RUNS.items()):
            cells = [numbers.cell(model, dataset, run, *column) for column in columns.values()]
            name = "Mean of the models" if model == AVERAGE else model
            if any(cell.text for cell in cells):
                rows.append([Cell(name), Cell(title), *cells])
            if (fix := numbers.get(model, dataset, run, "fix")) and (
                broke := numbers.get(model, dataset, run, "break")
            ):
                bars[f"{name} · {title}"] = (fix, broke)
        grids.append(Grid(f"{dataset_title(dataset)}. {judge}", ["Model", "Given", *columns], rows))
        figures.append(Figure(f"fix-break-{dataset}", f"Fix and Break, with 95% intervals: {dataset_title(dataset)}."))
        titles = ("Fix: wrong answers made right (%)", "Break: right answers made wrong (%)")
        paired_bars(bars, titles, folder / "figures" / figures[-1].name)
    return Section("What replacing a stage fixes and breaks", text, grids=grids, figures=figures)


def _references(design: StagewiseDesign, numbers: Numbers, judge: str) -> Section:
    steps = {"Generated": "generated", "Well formed": "well_formed", "Correct": "correct", "Kept": "kept"}
    funnel = [
        [
            Cell(dataset),
            Cell("imported" if dataset in design.imported else design.reference or ""),
            *(numbers.cell(REFERENCES, dataset, "funnel", step, "count") for step in steps.values()),
        ]
        for dataset in design.datasets
    ]
    grids = [Grid(f"The filter's funnel. {judge}", ["Data set", "References", *steps], funnel)]
    giveaways = [
        [Cell(dataset), *(numbers.cell(REFERENCES, dataset, run, "giveaway") for run in ("rep-v", "rep-k", "rep-vk"))]
        for dataset in design.datasets
        if numbers.get(REFERENCES, dataset, "rep-vk", "giveaway")
    ]
    if giveaways:
        caption = "Kept references that state the answer outright, in percent. Paraphrases and hints are not counted."
        grids.append(Grid(caption, ["Data set", "In V", "In K", "In either"], giveaways))
    text = f"Each tested item of the {design.split} split needs a well-formed reference with a right answer."
    if design.imported:
        text += " Imported references keep the verdicts of their file's own filter."
    return Section("References", text, grids=grids)


def _readability(design: StagewiseDesign, numbers: Numbers) -> Section:
    rows = [
        [
            Cell(model, dataset),
            Cell(title),
            Cell(str(accuracy.n_unreadable), f"of {accuracy.n}", accuracy.id),
            Cell(str(accuracy.n_failed), "", accuracy.id),
            *(numbers.cell(model, dataset, run, flag, "count") for flag in ("truncated", "repeats")),
            numbers.cell(model, dataset, run, "acc_valid_only"),
        ]
        for dataset, model, (run, title) in product(design.datasets, design.models, _RUNS.items())
        if (accuracy := numbers.get(model, dataset, run, "accuracy"))
    ]
    header = ["Model", "Given", "Unreadable", "Failed", "Met the token limit", "Rewrote a given stage", "Valid only"]
    text = (
        "An unreadable trace is ill formed, or has no single answer, and counts as wrong. A failed call counts as "
        "nothing. The last column is accuracy on well-formed traces alone, which is what the authors' code computes."
    )
    return Section("Unreadable and failed replies", text, grids=[Grid("Traces by run", header, rows)])


def _agreement(design: StagewiseDesign, numbers: Numbers, judge: str) -> Section:
    rows = []
    for dataset, model in product(design.datasets, design.models):
        cells = [numbers.cell(model, dataset, condition, kappa, "plain") for condition, _, kappa in _MAIN.values()]
        if any(cell.text for cell in cells):
            rows.append([Cell(model, dataset), *cells])
    grids = [Grid(f"Cohen's kappa. {judge}", ["Model", "Answer", "V", "K", "R"], rows)] if rows else []
    return Section("The judge against your labels", grids=grids)
