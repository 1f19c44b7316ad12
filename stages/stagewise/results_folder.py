"""The traces and verdicts of one model, from the folder in which ClinHallu's own code left them."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel, Field

from medrepro.calls.driver import Outcome
from medrepro.errors import MedreproError
from medrepro.files.hashing import digest, file_digest
from medrepro.files.reply_files import Entry
from medrepro.files.tables import read_table
from medrepro.judges.base import Verdict
from medrepro.pipeline import paths
from medrepro.pipeline.calling import Task
from medrepro.pipeline.imported import take_replies
from schemas.replies import CallSettings
from schemas.stagewise import Wordings
from stages.stagewise.gold import AuthorsLine, json_lines
from stages.stagewise.published import parse, read_answer_verdict, read_stage_verdict
from stages.stagewise.tracing import Trace

_RUNS = {"rep-v": "replace/replace_vr", "rep-k": "replace/replace_kr", "rep-vk": "replace/replace_vr_kr"}
_TRACES = {"baseline": "model_cot.jsonl"} | {condition: f"{stem}.jsonl" for condition, stem in _RUNS.items()}
_ANSWERS = {"baseline": "judge_details.jsonl"} | {condition: f"{stem}_judge.jsonl" for condition, stem in _RUNS.items()}
_STAGES = {condition: f"{stem}_step_hallucination_judge.jsonl" for condition, stem in _RUNS.items()}
_FILES = [*_TRACES.values(), *_ANSWERS.values(), *_STAGES.values()]
_THEIR_STAGE = {"visual": "visual_recognition", "knowledge": "knowledge_recall", "reasoning": "reasoning"}
# Their code writes these with a verdict of "hallucinated".
_NO_VERDICT = ("Judge failed to produce a valid result", "Missing gold reference sample for this ID.")


class _Cot(BaseModel):
    raw: str


class _Line(AuthorsLine):
    """A line of any of the files."""

    cot: _Cot | None = None  # a failed call has none
    predicted_answer: str | None = None
    answer_correct: int = -1
    answer_reasoning: str = ""
    step_judgments: dict[str, dict[str, Any]] = Field(default_factory=dict)


def import_traces(settings: CallSettings, dataset: str, tasks: Collection[Task], out: Path) -> dict[Task, Trace]:
    def entries(folder: Path) -> Iterator[tuple[Task, Entry]]:
        for condition in {condition for _, condition in tasks}:
            for item_id, place, line in _lines(folder / _TRACES[condition], dataset):
                yield (item_id, condition), Entry(id=item_id, place=place, text=line.cot.raw if line.cot else None)

    outcomes = take_replies(settings, tasks, out, partial(_read, entries))
    traces = {task: parse(end.value.text, {}) if end.value else Trace("failed") for task, end in outcomes.items()}
    return {task: replace(trace, reply_keys=outcomes[task].keys) for task, trace in traces.items()}


def import_verdicts(
    settings: CallSettings,
    judge_id: str,
    dataset: str,
    traces: Mapping[Task, Trace],
    tasks: Collection[Task],
    out: Path,
) -> dict[Task, Outcome[Verdict]]:
    """Return the verdict for each task, whose step is a condition and a stage, as in "rep-v/answer"."""

    def entries(folder: Path) -> Iterator[tuple[Task, Entry]]:
        _require_judge(folder / "judge.json", judge_id)
        for condition, name in _ANSWERS.items():
            for item_id, place, line in _lines(folder / name, dataset):
                trace = traces.get((item_id, condition))
                if trace and trace.status == "ok" and line.predicted_answer not in (None, trace.answer):
                    raise MedreproError(
                        f"{folder / name}, {place}: it is about another answer than {_TRACES[condition]} holds. "
                        "Delete that file, and judge the answers again."
                    )
                fields = line.model_dump(include={"answer_correct", "answer_reasoning"})
                text = json.dumps(fields, ensure_ascii=False) if line.answer_correct != -1 else None
                yield (item_id, f"{condition}/answer"), Entry(id=item_id, place=f"{name}, {place}", text=text)
        for condition, name in _STAGES.items():
            for item_id, place, line in _lines(folder / name, dataset):
                for stage, theirs in _THEIR_STAGE.items():
                    said = json.dumps(fields := line.step_judgments.get(theirs, {}), ensure_ascii=False)
                    text = said if fields.get("reason") not in _NO_VERDICT and read_stage_verdict(said) else None
                    yield (
                        (item_id, f"{condition}/{stage}"),
                        Entry(id=item_id, place=f"{name}, {place}", text=text),
                    )

    def verdict(step: str, text: str) -> Verdict | None:
        return read_answer_verdict(text) if step.endswith("/answer") else read_stage_verdict(text)

    return {
        task: Outcome(verdict(task[1], end.value.text) if end.value else None, end.error, end.keys)
        for task, end in take_replies(settings, tasks, out, partial(_read, entries)).items()
    }


def _read(entries: Callable[[Path], Iterator[tuple[Task, Entry]]], folder: Path) -> tuple[dict[Task, Entry], str]:
    if lacking := [name for name in _FILES if not (folder / name).is_file()]:
        raise MedreproError(
            f"{folder} has no {lacking[0]}. Name a model's folder, such as results/vqa-rad-test/eval/Qwen3.5-9B, once "
            "ClinHallu's four steps have run for it."
        )
    return dict(entries(folder)), digest({name: file_digest(folder / name) for name in _FILES})


def _lines(file: Path, dataset: str) -> Iterator[tuple[str, str, _Line]]:
    """Yield the item, the place and the content of each line about a tested item."""
    wordings = read_table(Wordings, paths.wordings(dataset)).rows_by_key("authors_id", named=True, unique=True)
    seen: dict[str, int] = {}
    for number, line in json_lines(file, _Line):
        if seen.setdefault(line.authors_id, number) != number:
            raise MedreproError(
                f"{file}, line {number}: line {seen[line.authors_id]} is about the same item. Keep one."
            )
        if wording := wordings.get(line.authors_id):
            if line.question.strip() != wording["question"].strip():
                raise MedreproError(
                    f"{file}, line {number}: its question differs from that of item {wording['item_id']}, which it "
                    f"points at. Are these the results for {dataset}?"
                )
            yield wording["item_id"], f"line {number}", line


def _require_judge(summary: Path, judge_id: str) -> None:
    try:
        theirs = str(json.loads(summary.read_bytes())["config"]["judge_model"])
    except (OSError, ValueError, LookupError, TypeError):  # the study's word stands
        return
    if PurePosixPath(theirs).name.lower() != PurePosixPath(judge_id).name.lower():
        raise MedreproError(
            f"{summary} says that {theirs} gave these verdicts, and stagewise.judge has the id {judge_id}. Name the "
            f"judge that gave them: {{engine: file, id: {theirs}}}."
        )
