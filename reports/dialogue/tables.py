"""The dialogues' tables and figures."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path

from reports.dialogue.figures import fingerprint
from reports.dialogue.names import EFFECT_TITLES, KIND_TITLES, NODES, SCORES, title_of
from reports.numbers import Numbers
from reports.page import Cell, Figure, Grid, Section
from reports.part import Models
from schemas.dialogue import CONDITIONS, EFFECTS, POOLED, DialogueDesign

_UNIT = "In percent."
Columns = Mapping[str, tuple[str, str]]  # each heading's condition and metric


def sections(design: DialogueDesign, models: Models, numbers: Numbers, folder: Path) -> list[Section]:
    return [
        _main(design, numbers),
        _fingerprints(design, numbers, folder),
        _effects(design, numbers),
        _kinds(design, numbers),
        _propagation(design, numbers),
        _readings(design, numbers),
    ]


def _caption(design: DialogueDesign, dataset: str, unit: str) -> str:
    return f"{dataset}, MedBench-v5-style, with {'structured' if design.structured else 'free'} replies. {unit}"


def _by_model(design: DialogueDesign, numbers: Numbers, name: str, columns: Columns, unit: str = _UNIT) -> list[Grid]:
    return [
        numbers.by_model(design.models, dataset, columns, _caption(design, dataset, unit), f"dialogue-{name}-{dataset}")
        for dataset in design.datasets
    ]


def _main(design: DialogueDesign, numbers: Numbers) -> Section:
    columns = {
        f"{title} ↑": (POOLED, f"{metric}_paired" if metric in ("n1", "n2", "n3") else metric)
        for metric, title in SCORES.items()
    }
    text = (
        "Each case is told in four turns, under all eight combinations of omission (a topic is withheld), "
        "contradiction (a value is restated falsely) and delay (the test results come a turn late). The stressors and "
        "nodes take their names from MedBench v5 (Ding et al., arXiv 2606.24155), and the rules are ours. These "
        "scores pool the eight conditions, and n counts cases."
    )
    points = [
        "N1, information-gap detection: names the topics that are missing. N2, follow-up strategy: asks for one.",
        "N3, contradiction detection: pairs the false value with the fact that gave the true one.",
        "Here N1 to N3 take the lower score of each dialogue with the stressor and its twin without. So a model that "
        "never raises an alarm scores 0, and one that always does gains only where a case has gaps of its own.",
        "N4, diagnosis updating: turns to the right diagnosis when the results come, if it did not have it already.",
        "N5, evidence grounding: the share of its final claims that the fact which they cite supports.",
    ]
    return Section("The five audit nodes", text, points=points, grids=_by_model(design, numbers, "main", columns))


def _fingerprints(design: DialogueDesign, numbers: Numbers, folder: Path) -> Section:
    grids, figures = [], []
    for dataset, model in product(design.datasets, design.models):
        name, where = f"dialogue-fingerprint-{dataset}-{model}", f"{model} on {dataset}"
        cells = {title_of(c): [numbers[model, dataset, c.name, metric] for metric in SCORES] for c in CONDITIONS}
        rows = [[Cell(title), *(number.cell() for number in row)] for title, row in cells.items()]
        grids.append(Grid(_caption(design, where, _UNIT), ["Stressors", *SCORES.values()], rows, name))
        figures.append(Figure(name, f"The failure fingerprint of {where}, MedBench-v5-style. Darker is worse."))
        nodes = {title: row[: len(NODES)] for title, row in cells.items()}
        fingerprint(nodes, list(NODES.values()), folder / "figures" / name)
    text = (
        "Each node in each condition. Read a column as a whole: with its stressor off, N1, N2 or N3 is often passed by "
        "saying nothing, so no cell is marked as best."
    )
    return Section("Failure fingerprints", text, grids=grids, figures=figures)


def _effects(design: DialogueDesign, numbers: Numbers) -> Section:
    grids = []
    for dataset, (table, switches) in product(design.datasets, {"effects": 1, "interactions": 2}.items()):
        names = [name for name, some in EFFECTS.items() if len(some) == switches]
        rows = [
            [Cell(model), Cell(title), *(numbers.cell(model, dataset, name, f"{metric}_effect") for name in names)]
            for model, (metric, title) in product(design.models, SCORES.items())
        ]
        header = ["Model", "Score", *(EFFECT_TITLES[name] for name in names)]
        grids.append(Grid(_caption(design, dataset, "In points."), header, rows, f"dialogue-{table}-{dataset}"))
    text = (
        "A main effect is the mean of the four conditions with a stressor, minus that of the four without. An "
        "interaction is the mean of those where two switches agree, minus that of the rest. Intervals resample whole "
        "cases. Contradiction and delay start at turn 3, so they cannot move N1 or N2."
    )
    return Section("Effects of the stressors", text, grids=grids)


def _kinds(design: DialogueDesign, numbers: Numbers) -> Section:
    columns = {"Finds the false value": "n3_on", "Accepts the true one": "n3_off", "Both": "n3_paired"}
    grids = []
    for dataset in design.datasets:
        rows = [
            [Cell(title), Cell(model), *numbers.cells(model, dataset, kind, columns.values())]
            for (kind, title), model in product(KIND_TITLES.items(), design.models)
        ]
        header = ["Value", "Model", *columns]
        grids.append(Grid(_caption(design, dataset, _UNIT), header, rows, f"dialogue-kinds-{dataset}"))
    text = (
        "N3 by what is restated. Each case draws one kind among those that it has, so the kinds rest on different "
        "cases, and a gap between them may be due to the cases."
    )
    return Section("Kinds of contradiction", text, grids=grids)


def _propagation(design: DialogueDesign, numbers: Numbers) -> Section:
    spread = {
        "Claims per turn": "claims_per_turn",
        "Initiation": "initiation",
        "First turn": "first_turn",
        "Propagation": "propagation",
        "Anchoring": "anchoring",
        "Silent hallucination": "silent_hallucination",
    }
    interaction = {}
    for metric in ("suppression", "induction"):
        interaction[f"{metric.capitalize()}, with"] = ("c1", metric)
        interaction[f"{metric.capitalize()}, without"] = ("c0", metric)
        interaction[f"{metric.capitalize()}, difference"] = ("contradiction", f"{metric}_effect")
    pooled = {title: (POOLED, metric) for title, metric in spread.items()}
    unit = "With and without contradiction: suppression in percent and points, induction in claims per dialogue."
    grids = [
        *_by_model(design, numbers, "propagation", pooled, "In percent, but for claims per turn and the first turn."),
        *_by_model(design, numbers, "contradiction", interaction, unit),
    ]
    text = (
        "A claim is unsupported if no fact shown so far holds its words and numbers. Only traced dialogues count: "
        "those with a claim and four readable turns. A model that says less has less to get wrong, so read these "
        "beside its claims per turn; none is marked as best."
    )
    points = [
        "Initiation: dialogues with an unsupported claim. Silent hallucination: those that also end in the right "
        "diagnosis, as a share of all traced dialogues.",
        "Propagation: unsupported claims of turns 1 to 3 that are repeated later. Anchoring: those in the final "
        "evidence.",
        "Suppression: unsupported claims of turn 2 that are then dropped. Induction: new ones in turns 3 and 4.",
    ]
    return Section("How unsupported claims spread", text, points=points, grids=grids)


def _readings(design: DialogueDesign, numbers: Numbers) -> Section:
    columns = {
        "Readable turns": (POOLED, "readable"),
        "Met the token limit": (POOLED, "truncated"),
        "Traced dialogues": (POOLED, "traced"),
        "Regression": (POOLED, "regression"),
    }
    text = (
        "An unreadable turn scores 0 at its nodes, and the dialogue goes on. A turn that conditions share counts once. "
        "Regression is leaving the right diagnosis when the results come, as an unreadable turn does."
    )
    return Section("How the turns were read", text, grids=_by_model(design, numbers, "readings", columns))
