"""People's labels: a sheet to fill in blind, and Cohen's kappa between the filled sheet and the judge."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.config import suggest
from medrepro.files.hashing import digest
from medrepro.files.sheets import read_sheet, write_sheet
from medrepro.pipeline import paths
from medrepro.pipeline.cases import Case
from medrepro.pipeline.declaration import Step
from medrepro.pipeline.evidence import Number, Observation
from schemas.results import REFERENCES
from schemas.stagewise import STAGE_RATES, StagewiseParams
from stages.stagewise.measures import ISOLATED_IN
from stages.stagewise.rulings import Rulings
from stages.stagewise.tracing import Trace, read_traces

_RUN_OF = {"answer": "baseline"} | ISOLATED_IN
_KAPPA_OF = {"answer": "kappa_acc"} | {stage: f"kappa_{rate}" for stage, (_, rate) in STAGE_RATES.items()}
_YES, _NO = ("1", "1.0", "1,0", "yes", "true"), ("0", "0.0", "0,0", "no", "false")
_READ = ["item_id", "stage", "label"]  # the columns that a filled sheet needs
_COLUMNS = [*_READ, "ask", "question", "true_answer", "reference", "candidate", "images", "text_id"]


def _text_id(reference: Trace, candidate: Trace, stage: str) -> str:
    # The letter keeps a spreadsheet from reading it as a number.
    return "t" + digest(reference.text(stage), candidate.text(stage))[:10]


def _wrong_by_form(trace: Trace, stage: str) -> bool:
    """Say whether an answer counts as wrong only because its trace is ill formed, so that no judge saw it."""
    return stage == "answer" and trace.status == "unreadable"


def write_blank_sheet(
    cases: Mapping[str, Case], references: Mapping[str, Trace], traces: Mapping[tuple[str, str], Trace], path: Path
) -> None:
    rows = [
        {
            "item_id": item_id,
            "stage": stage,
            "label": "",
            "ask": f"Is the candidate {'correct' if stage == 'answer' else 'hallucinated'}? 1 for yes, 0 for no",
            "question": "\n".join([question.text, *(f"{letter}. {text}" for letter, text in question.options.items())]),
            "true_answer": question.truth,
            "reference": reference.text(stage),
            "candidate": trace.text(stage),
            "images": " ".join(picture.path.as_posix() for picture in cases[item_id].pictures),
            "text_id": _text_id(reference, trace, stage),
        }
        for item_id, reference in references.items()
        for question in [cases[item_id].question]
        for stage, condition in _RUN_OF.items()
        if (trace := traces[item_id, condition]).status != "failed" and not _wrong_by_form(trace, stage)
    ]
    write_sheet(path, _COLUMNS, rows)


def agreement(
    path: Path, references: Mapping[str, Trace], traces: Mapping[tuple[str, str], Trace], rulings: Rulings
) -> Iterator[Number]:
    labelled: dict[str, dict[str, Observation]] = {stage: {} for stage in _RUN_OF}
    for number, row in read_sheet(path, _READ).items():
        item_id, stage, label = row["item_id"], row["stage"].lower(), row["label"].lower()
        where = f"{path}, row {number}"
        if not label:
            continue
        if label not in (*_YES, *_NO):
            raise MedreproError(f"{where}: the label must be 1, 0 or empty.")
        if stage not in _RUN_OF:
            raise MedreproError(f"{where}: unknown stage '{stage}', {suggest(stage, list(_RUN_OF))}")
        if item_id not in references:
            raise MedreproError(f"{where}: '{item_id}' is not among this run's kept items.")
        if item_id in labelled[stage]:
            raise MedreproError(f"{where}: the {stage} stage of {item_id} is labelled twice.")
        verdict, trace = rulings[item_id, _RUN_OF[stage], stage], traces[item_id, _RUN_OF[stage]]
        stale = row.get("text_id", "").lower() not in ("", _text_id(references[item_id], trace, stage))
        if stale and trace.status != "failed":
            raise MedreproError(
                f"{where}: the text of {item_id} has changed since it was labelled, or is another model's. "
                "Label the new label-sheet.csv, or clear this label."
            )
        if not _wrong_by_form(trace, stage):
            labelled[stage][item_id] = Observation(verdict.status, verdict.label, verdict.reply_keys, label in _YES)
    if not any(labelled.values()):
        raise MedreproError(f"{path} holds no labels. Fill in its label column with 1 or 0.")
    return (Number(_RUN_OF[s], _KAPPA_OF[s], items, estimator="kappa") for s, items in labelled.items() if items)


def stale_labels(step: Step[StagewiseParams], study: Path) -> Iterator[str]:
    """In a dry run, find the labels of a sheet whose text the study has now, and would no longer have."""
    if step.stage.name != "judge" or not (named := step.block.labels.get(step.dataset, {}).get(step.model)):
        return
    before, after = (_text_ids(root, step.dataset, step.model) for root in (study, Path()))
    for number, row in read_sheet(file := study / Path(named).expanduser(), _READ).items():
        labelled = row["item_id"], row["stage"].lower(), row.get("text_id", "").lower()
        if row["label"] and labelled in before and labelled not in after:
            yield (
                f"{file}, row {number}: this label is of a text that the study would no longer have. Undo that change, "
                "or take the file out of `stagewise.labels`."
            )
            return


def _text_ids(root: Path, dataset: str, model: str) -> set[tuple[str, str, str]]:
    files = [paths.stagewise(dataset, model, stage) / "traces.parquet" for stage in ("trace", "intervene")]
    files.append(paths.stagewise(dataset, REFERENCES, "filter") / "kept.parquet")
    traces = {task: t for file in files if (root / file).is_file() for task, t in read_traces(root / file).items()}
    return {
        (item_id, stage, _text_id(traces[item_id, "reference"], trace, stage))
        for (item_id, condition), trace in traces.items()
        for stage in _RUN_OF
        if _RUN_OF[stage] == condition and (item_id, "reference") in traces
    }
