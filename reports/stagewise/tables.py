"""The stage-wise tables and figures."""

from itertools import product
from pathlib import Path

from reports.figures import paired_bars
from reports.numbers import Numbers, dataset_title
from reports.page import Cell, Figure, Grid, Section, with_best
from reports.part import Models
from reports.provenance import judge_caption
from schemas.finetune import TITLES
from schemas.results import AVERAGE, REFERENCES
from schemas.stagewise import STAGE_RATES, StagewiseDesign

_RUNS = {
    "baseline": "Baseline",
    "rep-v": "Reference V",
    "rep-k": "Reference K",
    "rep-vk": "Reference V and K",
    "own-vk": "Control: its own V and K",
    "other-vk": "Control: another item's V and K",
    "no-image": "Control: no image",
}
_MAIN = {"Accuracy ↑": ("baseline", "accuracy")}
_MAIN |= {f"{rate.upper()} ↓": (run, rate) for run, rate in STAGE_RATES.values()}
_KAPPAS = {"Answer": ("baseline", "kappa_acc")}
_KAPPAS |= {stage[0].upper(): (run, f"kappa_{rate}") for stage, (run, rate) in STAGE_RATES.items()}


def sections(design: StagewiseDesign, models: Models, numbers: Numbers, folder: Path) -> list[Section]:
    judge = judge_caption(models[design.judge])
    datasets = [AVERAGE, *design.datasets] if len(design.datasets) > 1 else design.datasets
    if not design.models:
        return [_references(design, numbers, judge)]
    found = [
        _main(design, datasets, numbers, judge),
        _ablation(design, numbers, judge),
        _replacements(design, datasets, numbers, judge, folder),
        _references(design, numbers, judge),
        _readability(design, numbers),
        _agreement(design, numbers, judge),
    ]
    return [section for section in found if section.grids]


def _main(design: StagewiseDesign, datasets: list[str], numbers: Numbers, judge: str) -> Section:
    published = any(name.endswith("/baseline/accuracy_as_published") for name in numbers.by_id)
    columns = ({"Accuracy as published ↑": ("baseline", "accuracy_as_published")} if published else {}) | _MAIN
    grids = [
        numbers.by_model(design.models, name, columns, f"{dataset_title(name)}. {judge}", f"stagewise-main-{name}")
        for name in datasets
    ]
    text = (
        "ClinHallu's main table (Yang et al. 2026, arXiv 2606.14697), from this study's own runs. H_V, H_K and H_R are "
        "the hallucination rates of visual recognition (V), knowledge recall (K) and reasoning (R). In percent, with "
        "95% intervals clustered by image."
    )
    if published:
        text += " Accuracy as published leaves out ill-formed traces, as the authors do. Ours counts them as wrong."
    return Section("Accuracy and hallucination by stage", text, grids=grids)


def _ablation(design: StagewiseDesign, numbers: Numbers, judge: str) -> Section:
    header, grids, order = ["Model", "Taught", *_MAIN], [], list(TITLES)
    for dataset, base in product(design.datasets, dict.fromkeys(design.bases.values())):
        adapters = [name for name in design.bases if design.bases[name] == base]
        taught = {base: "Not tuned"} if base in design.models else {}
        for name in sorted(adapters, key=lambda name: order.index(design.variants[name])):
            taught[name] = TITLES[design.variants[name]]
        rows = [
            [Cell(name), Cell(title), *(numbers.cell(name, dataset, *column) for column in _MAIN.values())]
            for name, title in taught.items()
        ]
        caption = f"{base} and its adapters on {dataset}. {judge}"
        grids.append(Grid(caption, header, with_best(header, rows), f"stagewise-ablation-{dataset}-{base}"))
    seen = [
        [Cell(name), Cell(dataset), *numbers.cells(name, dataset, "training", ("seen_image", "seen_question"), "count")]
        for dataset, name in product(design.datasets, design.bases)
    ]
    if seen:
        header = ["Adapter", "Tested on", "With an image that it was trained on", "With that question too"]
        grids.append(Grid("Tested items that overlap the training traces.", header, seen, "stagewise-overlap"))
    text = (
        "Each adapter was taught some of the reference's stages and the answer, and is tested like any other model, on "
        "the same items as its base. In percent, with 95% intervals clustered by image."
    )
    return Section("Fine-tuning ablation", text, grids=grids)


def _replacements(design: StagewiseDesign, datasets: list[str], numbers: Numbers, judge: str, folder: Path) -> Section:
    columns = {"Accuracy": "accuracy", "Δ accuracy": "delta_accuracy", "Fix": "fix", "Break": "break"}
    text = (
        "The model is given some stages and writes the rest. Δ accuracy is the paired difference from the baseline, in "
        "points. Fix is the share of wrong baseline answers that became right, and Break the share of right ones that "
        "became wrong."
    )
    if any(name.endswith("/delta_accuracy_as_published") for name in numbers.by_id):
        columns["Δ as published"] = "delta_accuracy_as_published"
        text += " Δ as published subtracts two accuracies that are each over their own well-formed traces."
    if any(name.endswith("/reference_gain") for name in numbers.by_id):
        columns["Reference gain"] = "reference_gain"
        text += " Reference gain is the accuracy with the reference's V and K minus that of the control."
    if not any("/own-vk/" in name for name in numbers.by_id):
        text += " Sampling again fixes and breaks answers by itself: the own_stages control, off here, shows how many."

    header, grids, figures = ["Model", "Given", *columns], [], []
    for dataset in datasets:
        rows, bars = [], {}
        for model, (run, title) in product([*design.models, AVERAGE], _RUNS.items()):
            cells = numbers.cells(model, dataset, run, columns.values())
            name = "Mean of the models" if model == AVERAGE else model
            if any(cell.text for cell in cells):
                rows.append([Cell(name), Cell(title), *cells])
            fix, broke = (numbers.get(model, dataset, run, metric) for metric in ("fix", "break"))
            if fix and broke:
                bars[f"{name} · {title}"] = (fix, broke)
        grids.append(Grid(f"{dataset_title(dataset)}. {judge}", header, rows, f"stagewise-replacements-{dataset}"))
        figures.append(Figure(f"fix-break-{dataset}", f"Fix and Break, with 95% intervals: {dataset_title(dataset)}."))
        titles = ("Fix: wrong answers made right (%)", "Break: right answers made wrong (%)")
        paired_bars(bars, titles, folder / "figures" / figures[-1].name)
    return Section("What replacing a stage fixes and breaks", text, grids=grids, figures=figures)


def _references(design: StagewiseDesign, numbers: Numbers, judge: str) -> Section:
    steps = {"Generated": "generated", "Well formed": "well_formed", "Correct": "correct", "Kept": "kept"}
    funnel = []
    for dataset in design.datasets:
        source = Cell("imported" if dataset in design.imported else design.reference or "")
        funnel.append([Cell(dataset), source, *numbers.cells(REFERENCES, dataset, "funnel", steps.values(), "count")])
    grids = [Grid(f"The filter's funnel. {judge}", ["Data set", "References", *steps], funnel, "stagewise-funnel")]
    giveaways = [
        [Cell(dataset), *(numbers.cell(REFERENCES, dataset, run, "giveaway") for run in ("rep-v", "rep-k", "rep-vk"))]
        for dataset in design.datasets
        if numbers.get(REFERENCES, dataset, "rep-vk", "giveaway")
    ]
    if giveaways:
        caption = "Kept references that state the answer outright, in percent. Paraphrases and hints are not counted."
        grids.append(Grid(caption, ["Data set", "In V", "In K", "In either"], giveaways, "stagewise-giveaways"))
    text = f"Each tested item of the {design.split} split needs a well-formed reference with a right answer."
    if design.imported:
        text += " Imported references keep the verdicts of their file's own filter."
    return Section("References", text, grids=grids)


def _readability(design: StagewiseDesign, numbers: Numbers) -> Section:
    rows = []
    for dataset, model, (run, title) in product(design.datasets, design.models, _RUNS.items()):
        if accuracy := numbers.get(model, dataset, run, "accuracy"):
            flags = numbers.cells(model, dataset, run, ("truncated", "repeats"), "count")
            valid = numbers.cell(model, dataset, run, "acc_valid_only")
            rows.append([Cell(model), Cell(dataset), Cell(title), *accuracy.unreadable_and_failed(), *flags, valid])
    header = ["Model", "Data set", "Given", "Unreadable", "Failed", "Met the token limit", "Rewrote a given stage"]
    text = (
        "An unreadable trace is ill formed, or has no single answer, and counts as wrong. A failed call counts as "
        "nothing. The last column is accuracy on well-formed traces alone, which is what the authors' code computes."
    )
    grid = Grid("Traces by run.", [*header, "Valid only"], rows, "stagewise-readability")
    return Section("Unreadable and failed replies", text, grids=[grid])


def _agreement(design: StagewiseDesign, numbers: Numbers, judge: str) -> Section:
    rows = []
    for dataset, model in product(design.datasets, design.models):
        cells = [numbers.cell(model, dataset, *column) for column in _KAPPAS.values()]
        if any(cell.text for cell in cells):
            rows.append([Cell(model), Cell(dataset), *cells])
    header = ["Model", "Data set", *_KAPPAS]
    grids = [Grid(f"Cohen's kappa. {judge}", header, rows, "stagewise-agreement")] if rows else []
    return Section("The judge against your labels", grids=grids)
