"""The tables of fact-checking."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

from reports.factcheck.figures import f1_against_cost
from reports.factcheck.names import FLOOR_TITLES, replies_were, strategy_titles, title_of
from reports.numbers import Numbers
from reports.page import Cell, Grid, Section, with_best
from reports.part import Models
from schemas.factcheck import POOL, FactcheckDesign
from schemas.results import FLOORS
from schemas.slices import sliced, value_of_slice
from schemas.text_items.texts import LABELS

_VERACITY = {
    "vc_precision": "Precision",
    "vc_recall": "Recall",
    "vc_f1": "F1 ↑",
    "balanced_accuracy": "Balanced accuracy ↑",
    "unparsed_rate": "Unparsed",
}
_PLACES = {
    "el_strict_precision": "Strict precision",
    "el_recall": "Recall",
    "el_strict_f1": "Strict F1 ↑",
    "el_conditional_precision": "Conditional precision",
    "el_conditional_f1": "Conditional F1 ↑",
}
_CRITICISM = {
    "over_criticism": "Correct texts flagged",
    "delta_over_criticism": "Change from zero-shot",
    "newly_flagged": "Newly flagged",
    "newly_cleared": "Newly cleared",
}
_COSTS = {
    "calls": "Calls",
    "prompt_tokens": "Tokens read",
    "reply_tokens": "Tokens written",
    "truncated_rate": "Met a token limit",
}
_OFFICIAL = {"flag_accuracy": "Flag accuracy ↑", "sentence_accuracy": "Sentence accuracy ↑"}
_COUNTS = ("newly_flagged", "newly_cleared", "truncated_rate")
_OF_AN_ERROR_TYPE = {"vc_recall": "errors flagged", "el_recall": "errors located"}
_OF_OTHER_SLICES = {"vc_f1": "veracity F1", "el_strict_f1": "strict localisation F1"}
_SLICES_AT_ONCE = 5


def sections(design: FactcheckDesign, models: Models, numbers: Numbers, folder: Path) -> list[Section]:
    def grids(name: str, columns: Mapping[str, str]) -> list[Grid]:
        found = (_grid(design, numbers, dataset, name, columns) for dataset in design.datasets)
        return [grid for grid in found if grid.rows]

    runs = product(design.datasets, [name for name in design.models if name not in design.imported])
    found = [
        Section(
            "Does the text hold an error?",
            'After MedFact (He et al. 2025, arXiv 2509.12440). "Has an error" is the positive class, and a reply with '
            "no verdict is not flagged. Flagging everything earns a high F1 and a balanced accuracy of 50, so read "
            "both. In percent, with 95% intervals in which texts that open alike are one cluster.",
            grids=grids("veracity", _VERACITY),
        ),
        Section(
            "Where is the error?",
            "A hit flags an erroneous text and marks the right place. The strict variant counts a flagged correct text "
            "against precision, and the conditional one looks only at the erroneous texts. In percent.",
            grids=grids("places", _PLACES | ({"matcher_kappa": "Judge's kappa"} if design.judge else {})),
        ),
        Section(
            "As MEDIQA-CORR scores a run",
            "For imported replies. Flag accuracy is the share of texts with the right verdict. Sentence accuracy is "
            "the share with the right sentence, or with none for a correct text. In percent.",
            grids=grids("official", _OFFICIAL) if design.imported else [],
        ),
        Section(
            "Over-criticism",
            "The share of correct texts that are flagged, in percent. The change is in points, with a paired interval.",
            grids=grids("criticism", _CRITICISM) if design.models else [],
        ),
        Section(
            "What each strategy costs",
            "Means per text. A strategy is charged for every call that it needs, also one that it shares with another. "
            "MedPrompt's one pass over its pool stands apart, per text of the pool. A judge is not counted.",
            grids=grids("costs", _COSTS) if set(design.models) - set(design.imported) else [],
            figures=[figure for run in runs if (figure := f1_against_cost(design, numbers, *run, folder))],
        ),
        Section(
            "Fact-checking by slice",
            "An error type has only erroneous texts, so it gets recalls: with no correct text, F1 would flatter. "
            "In percent. numbers.csv has more for each slice.",
            grids=[grid for pair in product(design.datasets, LABELS) for grid in _slices(design, numbers, *pair)],
        ),
    ]
    return [section for section in found if section.grids]


def _grid(design: FactcheckDesign, numbers: Numbers, dataset: str, name: str, columns: Mapping[str, str]) -> Grid:
    def row(model: str, condition: str, title: str) -> list[Cell]:
        cells = (numbers.cell(model, dataset, condition, m, "count" if m in _COUNTS else "") for m in columns)
        return [Cell("Floor" if model == FLOORS else model), Cell(title), *cells]

    header, rows = ["Model", "Strategy", *columns.values()], []
    for model in design.models:
        pool = {POOL: "MedPrompt's pool"} if name == "costs" and "medprompt" in design.steps.strategies else {}
        rows += with_best(header, [row(model, *pair) for pair in (strategy_titles(design, model) | pool).items()])
    floor = {"veracity": "flag_all", "places": "last_sentence"}.get(name)
    rows += [row(FLOORS, floor, FLOOR_TITLES[floor])] if floor else []
    caption = f"{title_of(design, dataset)}. {replies_were(design) if design.models else ''}".strip()
    if name == "places" and (rule := numbers[FLOORS, dataset, "last_sentence", "el_recall"].judge):
        matcher = numbers[(*design.models, FLOORS)[0], dataset, _first(design), "el_recall"].judge
        caption += f" Matcher: {matcher}." + (f" The floor, and kappa, use {rule}." if matcher != rule else "")
    return Grid(caption, header, rows, f"factcheck-{name}-{dataset}")


def _first(design: FactcheckDesign) -> str:
    return next(iter(design.steps.conditions)) if design.models else "last_sentence"


def _slices(design: FactcheckDesign, numbers: Numbers, dataset: str, label: str) -> Iterator[Grid]:
    start = f"/{dataset}/{_first(design)}/{sliced('vc_recall', label, '')}"
    values = sorted({value_of_slice(name) for name in numbers.by_id if start in name})
    measured = _OF_AN_ERROR_TYPE if label == "error_type" else _OF_OTHER_SLICES
    for (metric, words), at in product(measured.items(), range(0, len(values), _SLICES_AT_ONCE)):
        some = values[at : at + _SLICES_AT_ONCE]
        rows = [
            [Cell(model), Cell(title), *(numbers.cell(model, dataset, name, sliced(metric, label, v)) for v in some)]
            for model in design.models
            for name, title in strategy_titles(design, model).items()
        ]
        caption = f"{title_of(design, dataset)}: {words}, by {label.replace('_', ' ')}."
        name = f"factcheck-{label}-{metric}".replace("_", "-")
        yield Grid(caption, ["Model", "Strategy", *some], rows, f"{name}-{dataset}")
