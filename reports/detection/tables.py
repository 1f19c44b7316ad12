"""The detectors' tables and figures."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path

from medrepro.engines.entry import Model
from reports.detection.figures import curves, heat_map
from reports.detection.names import CONTROLS, PUBLISHED, detectors_in
from reports.numbers import Numbers, dataset_title
from reports.page import Cell, Figure, Grid, Section, slug, with_best
from reports.provenance import sampled
from schemas.detection import DetectionDesign, ProbeTraining
from schemas.results import AVERAGE
from schemas.slices import KIND, sliced

_KINDS = {"yes_no": "yes/no", "choice": "choice", "open": "open"}
_METRICS = {
    "auc": "AUC",
    "auc_within": "AUC within questions",
    **{sliced("auc", KIND, kind): f"AUC among the {words} questions" for kind, words in _KINDS.items()},
    "auc_without_na": "AUC without the items whose true answer is N/A",
    "auprc": "AUPRC",
    "precision_at_80": "Precision at 80% recall",
    "auprc_without_na": "AUPRC without the items whose true answer is N/A",
}


def sections(design: DetectionDesign, models: Mapping[str, Model], numbers: Numbers, folder: Path) -> list[Section]:
    return [
        _ranking(design, models, numbers, folder / "figures"),
        _precision(design, numbers, folder / "figures"),
        _probe(design, numbers),
        _answers(design, numbers),
        _costs(design, numbers),
    ]


def _by_model(design: DetectionDesign, numbers: Numbers, dataset: str, metric: str) -> list[Grid]:
    """Make a grid with a row per detector and a column per model, or none if no cell has a number."""

    def rows(titles: Mapping[str, str]) -> list[list[Cell]]:
        cells = {
            title: [numbers.cell(m, dataset, name, metric) for m in design.models] for name, title in titles.items()
        }
        return [[Cell(title), *row] for title, row in cells.items() if any(cell.text for cell in row)]

    header = ["Detector", *(f"{model} ↑" for model in design.models)]
    if not (found := with_best(header, rows(detectors_in(numbers))) + rows(CONTROLS)):
        return []
    if metric in ("auprc", "precision_at_80"):
        rates = (numbers.cell(model, dataset, "answers", "hallucination_rate") for model in design.models)
        found.append([Cell("Chance: the hallucination rate"), *rates])
    caption = f"{_METRICS[metric]}: {dataset_title(dataset)}. Labels: {design.labeller}."
    return [Grid(caption, header, found, f"detection-{slug(metric)}-{dataset}")]


def _ranking(design: DetectionDesign, models: Mapping[str, Model], numbers: Numbers, folder: Path) -> Section:
    grids, figures, scores = [], [], detectors_in(numbers) | CONTROLS
    for dataset, metric in product([AVERAGE, *design.datasets], [name for name in _METRICS if name.startswith("auc")]):
        grids += _by_model(design, numbers, dataset, metric)
    for dataset in design.datasets:
        rows = {title: [numbers.get(m, dataset, name, "auc") for m in design.models] for name, title in scores.items()}
        figures.append(Figure(f"auc-{dataset}", f"AUC by detector and model: {dataset}. White is chance."))
        heat_map({title: row for title, row in rows.items() if any(row)}, design.models, folder / figures[-1].name)
    asking = design.generation
    compared = " and ".join(models[name].id for name in filter(None, (design.nli, design.selfcheck_nli)))
    text = (
        "After Lawal et al. 2026 (arXiv 2606.24115). How well each score ranks hallucinated answers above the others, "
        "in percent, with 95% intervals clustered by image; 50 is chance. The controls detect nothing: the question "
        "prior is each question's hallucination rate in training, and the kind of question ranks open above choice "
        "above yes/no. The within-question AUC compares only answers to "
        "one question, where that prior gets 50."
    )
    if detectors_in(numbers).keys() - PUBLISHED.keys():
        text += " A detector marked \"ours\" is medrepro's addition. Neither it nor a study's own is in the paper."
    if compared:
        text += f" There were {asking.samples} samples per question ({sampled(asking)}), compared by {compared}."
    return Section("How well the detectors rank", text, grids=grids, figures=figures)


def _precision(design: DetectionDesign, numbers: Numbers, folder: Path) -> Section:
    grids, figures = [], []
    scores = PUBLISHED | CONTROLS | detectors_in(numbers)  # in this order, an added detector changes no other's colour
    for dataset in design.datasets:
        for metric in ("auprc", "precision_at_80", "auprc_without_na"):
            grids += _by_model(design, numbers, dataset, metric)
        for model in design.models:
            rate = numbers[model, dataset, "answers", "hallucination_rate"]
            aucs = {title: numbers.get(model, dataset, name, "auc") for name, title in scores.items()}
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
            [Cell(model), Cell(dataset), *shares, numbers.cell(model, dataset, "training", "hallucination_rate"), layer]
        )
        for name, title in PUBLISHED.items():
            if gain := numbers.get(model, dataset, "rextrust", f"gain_over_{name}"):
                p_values = product(("p_rows", "p_images"), ("", "_bonferroni"))
                tests.append(
                    [
                        Cell(model),
                        Cell(dataset),
                        numbers.cell(model, dataset, "rextrust", "gain_over_prior"),
                        Cell(title),
                        gain.cell(),
                        *(numbers.cell(model, dataset, "rextrust", "".join(metric)) for metric in p_values),
                    ]
                )
    header = ["Model", "Data set", "Rows used", "Dropped: image or group also in test", "Hallucinated", "Probe layer"]
    grids = [Grid("The train split, for the probe and the question prior.", header, training, "detection-training")]
    if tests:
        header = [
            "Model",
            "Data set",
            "Gain over the prior",
            "Best other",
            "Gain over it",
            "p",
            "Bonferroni",
            "p, by image",
            "Bonferroni, by image",
        ]
        grids.append(Grid("ReXTrust's gain in AUC, in points.", header, tests, "detection-probe-gain"))
    text = (
        "The paired permutation test swaps two detectors' ranks row by row, as the paper does, or image by image, "
        "since questions on one image are not independent. Bonferroni multiplies by the number of models tested."
    )
    if tests and detectors_in(numbers).keys() - PUBLISHED.keys():
        text += " The best other detector is chosen among the published ones."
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
        [Cell(model), Cell(dataset), *(numbers.cell(model, dataset, "answers", metric) for metric in columns.values())]
        for dataset, model in product(design.datasets, design.models)
    ]
    text = (
        "An answer is confident if at least 80% of the samples agree with it. A confident hallucination is one that no "
        "detector based on agreement can see. In percent."
    )
    grid = Grid(f"Labels: {design.labeller}.", ["Model", "Data set", *columns], rows, "detection-answers")
    return Section("Confident confabulation", text, grids=[grid])


def _costs(design: DetectionDesign, numbers: Numbers) -> Section:
    grids = []
    for dataset, model in product(design.datasets, design.models):
        rows = []
        for name, title in detectors_in(numbers).items():
            if unscored := numbers.get(model, dataset, name, "unscored"):
                costs = (numbers.cell(model, dataset, name, m) for m in ("calls", "tokens", "nli_pairs"))
                rows.append([Cell(title), *costs, unscored.cell("count")])
        header = ["Detector", "Model calls", "Tokens, in and out", "NLI pairs", "Answers with no score"]
        grids += [Grid(f"{model} on {dataset}.", header, rows, f"detection-costs-{dataset}-{model}")] if rows else []
    text = (
        "Means per tested question, with the answer itself, as if each detector ran alone. ReXTrust also needs an "
        "answer and a label for each train row. An answer with no score, such as an empty one, is left out of n."
    )
    return Section("What each detector costs", text, grids=grids)
