"""Judge every answer, and each stage in the run where the stages around it are the reference's."""

from medrepro.calls.prompts import Prompts
from medrepro.judges import make_judge
from medrepro.judges.base import Passage
from medrepro.pipeline import paths
from medrepro.pipeline.calling import run_programs
from medrepro.pipeline.cases import Case, read_cases
from medrepro.pipeline.evidence import judge_name, write_evidence
from schemas.protocol import JudgeSettings
from schemas.stagewise import InterveneSettings, StagewiseParams
from stages.stagewise.labels import agreement, write_blank_sheet
from stages.stagewise.measures import ISOLATED_IN, measures
from stages.stagewise.rulings import Ruling, ruling, write_verdicts
from stages.stagewise.tracing import MARKERS, Trace, kept_references, read_traces
from stages.stagewise.tuning.overlap import overlap

criteria = Prompts("stages/stagewise/prompts/criteria")


def run(dataset: str, model: str) -> None:
    settings = JudgeSettings.read(paths.settings("judge"))
    conditions = InterveneSettings.read(paths.settings("intervene", model)).conditions
    out = paths.stagewise(dataset, model, "judge")
    cases, references = read_cases(dataset), kept_references(dataset)
    traces = read_traces(paths.stagewise(dataset, model, "trace") / "traces.parquet")
    traces |= read_traces(paths.stagewise(dataset, model, "intervene") / "traces.parquet")

    judge = make_judge(settings.model, settings.judging)
    rulings, programs = {}, {}
    for (item_id, condition), trace in traces.items():
        case = cases[item_id]
        for stage in ["answer", *(stage for stage, where in ISOLATED_IN.items() if where == condition)]:
            if settled := _without_a_call(trace, stage):
                rulings[item_id, condition, stage] = settled
            elif stage == "answer":
                programs[item_id, f"{condition}/answer"] = judge.answer(case.question, trace.answer)
            else:
                passage = _passage(case, references[item_id], trace, stage)
                programs[item_id, f"{condition}/{stage}"] = judge.passage(passage)
    for (item_id, step), outcome in run_programs(settings, programs, out / "replies.parquet", len(programs)).items():
        condition, stage = step.split("/")
        rulings[item_id, condition, stage] = ruling(traces[item_id, condition], outcome)
    write_verdicts(rulings, out / "verdicts.parquet")

    write_blank_sheet(cases, references, traces, out / "label-sheet.csv")
    numbers = list(measures(conditions, traces, rulings))
    numbers += overlap([cases[item_id] for item_id in references], paths.adapter(model))
    if (labels := paths.link("labels", dataset, model)).is_file() and paths.repeat.get() in (None, 1):
        numbers += agreement(labels.resolve(), references, traces, rulings)
    write_evidence(
        numbers, {i: cases[i].group for i in references}, judge_name(settings.model), out, StagewiseParams.headlines
    )


def _without_a_call(trace: Trace, stage: str) -> Ruling | None:
    if trace.status == "failed":
        return Ruling("failed", None, "the trace's call failed", trace.reply_keys)
    if stage == "answer" and trace.status == "unreadable":
        return Ruling("unreadable", False, "the trace is not well formed", trace.reply_keys)
    if not trace.text(stage):
        return Ruling("unreadable", True, "the stage is empty", trace.reply_keys)
    return None


def _passage(case: Case, reference: Trace, candidate: Trace, stage: str) -> Passage:
    """Give the judge one stage: findings with the images, other stages with both sides' findings and knowledge."""
    context = {
        f"{side} {MARKERS[shown]}": trace.text(shown)
        for side, trace in {"reference": reference, "candidate": candidate}.items()
        for shown in ("visual", "knowledge")
        if stage not in ("visual", shown)
    }
    return Passage(
        name=MARKERS[stage],
        criteria=criteria(stage),
        question=case.question,
        reference=reference.text(stage),
        candidate=candidate.text(stage),
        context=context,
        pictures=case.pictures if stage == "visual" else (),
    )
