"""The hallucination detectors in a report."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

from medrepro.engines.entry import Model
from reports.detection_figures import curves, heat_map
from reports.numbers import FEW_ITEMS, SMALL_SAMPLE, Numbers, dataset_title
from reports.page import Cell, Figure, Grid, Section
from schemas.detection import DISCRETE, LENGTH, PRIOR, Asking, ProbeTraining
from schemas.report import DetectionDesign
from schemas.results import AVERAGE

_DETECTORS = {
    "avgprob": "AvgProb",
    "maxprob": "MaxProb",
    "avgent": "AvgEnt",
    "maxent": "MaxEnt",
    "selfcheck": "SelfCheckGPT-NLI",
    "radflag": "RadFlag",
    "semantic-entropy": "Semantic Entropy",
    "vase": "VASE",
    "rextrust": "ReXTrust",
    DISCRETE: "Discrete Semantic Entropy",
}
_CONTROLS = {PRIOR: "Control: question prior", LENGTH: "Control: answer length"}
_ROWS = _DETECTORS | _CONTROLS


def caveats(design: DetectionDesign, models: Mapping[str, Model], numbers: Numbers) -> Iterator[str]:
    for dataset, model in product(design.datasets, design.models):
        where, rate = f"{model} on {dataset}", numbers[model, dataset, "answers", "hallucination_rate"]
        if rate.n < FEW_ITEMS:
            yield f"{dataset}: the detectors were tested on only {rate.n} answers. {SMALL_SAMPLE}"
        if rate.n_unreadable:
            yield f"{where}: {rate.n_unreadable} of {rate.n} replies give no single answer, so count as hallucinated."
        if (alike := numbers.get(model, dataset, "answers", "identical_samples")) and alike.value == 1:
            yield f"{where}: every item's samples are identical. A server may be ignoring the temperature."
        areas = {name: n.value for name in _ROWS if (n := numbers.get(model, dataset, name, "auc")) and n.value}
        best = max((value for name, value in areas.items() if name in _DETECTORS), default=None)
        for name, what in {PRIOR: "which question was asked", LENGTH: "the answer's length"}.items():
            if best and areas.get(name, 0) >= best:
                yield f"{where}: no detector has a higher AUC than knowing only {what} ({100 * areas[name]:.1f})."
    if models[design.judge].engine == "nli":
        yield (
            f"An NLI model, {design.judge}, labelled the answers for the detectors. The paper's labels are GREEN's, so "
            "its AUCs cannot be compared with these."
        )
    yield from (f"{name} labels its own answers." for name in design.own_judge)
    yield from (f"{name} was shown no images." for name in design.models if not models[name].sees_images)
    if design.generation.samples != (usual := Asking().samples):
        yield f"The detectors that sample had {design.generation.samples} samples per question; the paper has {usual}."


def sections(design: DetectionDesign, models: Mapping[str, Model], numbers: Numbers, folder: Path) -> list[Section]:
    return [
        _ranking(design, models, numbers, folder / "figures"),
        _precision(design, numbers, folder / "figures"),
        _probe(design, numbers),
        _answers(design, numbers),
        _costs(design, numbers),
    ]


def _by_model(
    design: DetectionDesign,
    numbers: Numbers,
    dataset: str,
    columns: Mapping[str, str],
    caption: str,
    style: str = "percent",
) -> list[Grid]:
    """A row per detector, and these metrics for each model. No grid if no cell has a number."""
    rows = []
    for name, title in _ROWS.items():
        cells = [numbers.cell(model, dataset, name, m, style) for model, m in product(design.models, columns.values())]
        if any(cell.text for cell in cells):
            rows.append([Cell(title), *cells])
    header = ["Detector", *(f"{model}: {heading}" for model, heading in product(design.models, columns))]
    return [Grid(f"{dataset_title(dataset)}. {caption}", header, rows)] if rows else []


def _ranking(design: DetectionDesign, models: Mapping[str, Model], numbers: Numbers, folder: Path) -> Section:
    labels, grids, figures = f"Labels: {design.labeller}.", [], []
    for dataset in [*design.datasets, AVERAGE]:
        grids += _by_model(design, numbers, dataset, {"AUC ↑": "auc", "within question": "auc_within"}, labels)
    for dataset in design.datasets:
        columns = {"AUC ↑": "auc_without_na", "AUPRC ↑": "auprc_without_na"}
        grids += _by_model(design, numbers, dataset, columns, f"Without the items whose true answer is N/A. {labels}")
        rows = {title: [numbers.get(m, dataset, name, "auc") for m in design.models] for name, title in _ROWS.items()}
        figures.append(Figure(f"auc-{dataset}", f"AUC by detector and model: {dataset}. White is chance."))
        heat_map({title: row for title, row in rows.items() if any(row)}, design.models, folder / figures[-1].name)
    asking = design.generation
    compared = " and ".join(models[name].id for name in filter(None, (design.nli, design.selfcheck_nli)))
    text = (
        "After Lawal et al. 2026 (arXiv 2606.24115). How well each score ranks hallucinated answers above the others, "
        "in percent, with 95% intervals clustered by image; 50 is chance. The controls detect nothing: the question "
        "prior is each question's hallucination rate in training. The within-question AUC compares only answers to "
        "one question, where that prior gets 50."
    )
    if compared:
        text += (
            f" There were {asking.samples} samples per question (temperature {asking.temperature:g}, top-p "
            f"{asking.top_p:g}, at most {asking.max_tokens} tokens), compared by {compared}."
        )
    return Section("Hallucination detectors", text, grids=grids, figures=figures)


def _precision(design: DetectionDesign, numbers: Numbers, folder: Path) -> Section:
    columns, grids, figures = {"AUPRC ↑": "auprc", "precision at 80% recall ↑": "precision_at_80"}, [], []
    for dataset in design.datasets:
        (grid,) = _by_model(design, numbers, dataset, columns, f"Labels: {design.labeller}.")
        rates = {model: numbers[model, dataset, "answers", "hallucination_rate"] for model in design.models}
        grid.rows.append([Cell("Chance: the hallucination rate"), *(r.cell() for r in rates.values() for _ in columns)])
        grids.append(grid)
        for model, rate in rates.items():
            aucs = {title: numbers.get(model, dataset, name, "auc") for name, title in _ROWS.items()}
            if rate.value and rate.value < 1:
                figures.append(Figure(f"curves-{dataset}-{model}", f"ROC and precision-recall: {model} on {dataset}."))
                curves(aucs, numbers, rate.value, folder / figures[-1].name)
    text = "These depend on how often a model hallucinates, so compare them within a model only. In percent."
    return Section("The detectors' precision", text, grids=grids, figures=figures)


def _probe(design: DetectionDesign, numbers: Numbers) -> Section:
    training, tests = [], []
    for dataset, model in product(design.datasets, design.models):
        shares = [numbers.cell(model, dataset, "training", metric, "count") for metric in ("used", "dropped")]
        layer = Cell(str(design.probe_layers.get(model, "middle")))
        training.append(
            [Cell(model, dataset), *shares, numbers.cell(model, dataset, "training", "hallucination_rate"), layer]
        )
        for name, title in _DETECTORS.items():
            if gain := numbers.get(model, dataset, "rextrust", f"gain_over_{name}"):
                p_values = product(("p_rows", "p_images"), ("", "_bonferroni"))
                tests.append(
                    [
                        Cell(model, dataset),
                        numbers.cell(model, dataset, "rextrust", "gain_over_prior", "points"),
                        Cell(title),
                        gain.cell("points"),
                        *(numbers.cell(model, dataset, "rextrust", "".join(metric), "p") for metric in p_values),
                    ]
                )
    header = ["Model", "Rows used", "Dropped: image or group also in test", "Hallucinated", "Probe layer"]
    grids = [Grid("The train split, for the probe and the question prior.", header, training)]
    if tests:
        header = [
            "Model",
            "Gain over the prior",
            "Best other",
            "Gain over it",
            "p",
            "Bonferroni",
            "p, by image",
            "Bonferroni",
        ]
        grids.append(Grid("ReXTrust's gain in AUC, in points.", header, tests))
    text = (
        "The paired permutation test swaps two detectors' ranks row by row, as the paper does, or image by image, "
        "since questions on one image are not independent. Bonferroni multiplies by the number of models tested."
    )
    usual = ProbeTraining()
    if changed := [f"{name} {value:g}" for name, value in design.probe if value != getattr(usual, name)]:
        text += f" The probe was trained with {', '.join(changed)}, in place of the defaults."
    return Section("The trained probe", text, grids=grids)


def _answers(design: DetectionDesign, numbers: Numbers) -> Section:
    columns = {
        "Hallucinated": "hallucination_rate",
        "Confident, of the hallucinated": "confident_confabulation",
        "Confident, of the correct": "confident_correct",
        "Met the token limit": "truncated",
        "Samples all identical": "identical_samples",
    }
    rows = [
        [Cell(model, dataset), *(numbers.cell(model, dataset, "answers", metric) for metric in columns.values())]
        for dataset, model in product(design.datasets, design.models)
    ]
    text = (
        "An answer is confident if at least 80% of the samples agree with it. A confident hallucination is one that no "
        "detector based on agreement can see. In percent."
    )
    return Section(
        "Confident confabulation", text, grids=[Grid(f"Labels: {design.labeller}.", ["Model", *columns], rows)]
    )


def _costs(design: DetectionDesign, numbers: Numbers) -> Section:
    grids = []
    for dataset, model in product(design.datasets, design.models):
        rows = []
        for name, title in _DETECTORS.items():
            if unscored := numbers.get(model, dataset, name, "unscored"):
                costs = (numbers.cell(model, dataset, name, m, "mean") for m in ("calls", "tokens", "nli_pairs"))
                rows.append([Cell(title), *(Cell(c.text, "", c.number_id) for c in costs), unscored.cell("count")])
        header = ["Detector", "Model calls", "Tokens, in and out", "NLI pairs", "Answers with no score"]
        grids += [Grid(f"{model} on {dataset}.", header, rows)] if rows else []
    text = (
        "Means per tested question, with the answer itself, as if each detector ran alone. ReXTrust also needs an "
        "answer and a label for each train row. An answer with no score, such as an empty one, is left out of n."
    )
    return Section("What each detector costs", text, grids=grids)
