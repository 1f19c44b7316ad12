"""Judge every answer, and each stage in the run where the stages around it are the reference's."""

from collections.abc import Mapping

from medrepro.calls.jpeg import make_jpegs
from medrepro.calls.prompts import Prompts
from medrepro.calls.types import Program
from medrepro.judges.base import Judge, Passage, Verdict
from medrepro.pipeline import paths
from medrepro.pipeline.calling import Task
from medrepro.pipeline.cases import Case, read_cases
from medrepro.pipeline.evidence import judge_name, write_evidence
from medrepro.pipeline.judging import run_judge
from medrepro.pipeline.raters import panel_agreement
from schemas.stagewise import InterveneSettings, RulingSettings, StagewiseParams
from stages.stagewise.labels import agreement, write_blank_sheet
from stages.stagewise.measures import judged_in, measures
from stages.stagewise.published import AuthorsJudge, as_published
from stages.stagewise.results_folder import import_verdicts
from stages.stagewise.rulings import Ruling, judge_of, ruling, write_verdicts
from stages.stagewise.tracing import MARKERS, Trace, kept_references, read_traces
from stages.stagewise.tuning.overlap import overlap

criteria = Prompts("stages/stagewise/prompts/criteria")


def run(dataset: str, model: str) -> None:
    settings = RulingSettings.read(paths.settings("judge"))
    tested = InterveneSettings.read(paths.settings("intervene", model))
    out, published = paths.stagewise(dataset, model, "judge"), tested.authors_prompts or tested.model.is_imported
    cases, references = read_cases(dataset), kept_references(dataset)
    traces = read_traces(paths.stagewise(dataset, model, "trace") / "traces.parquet")
    traces |= read_traces(paths.stagewise(dataset, model, "intervene") / "traces.parquet")

    rulings, tasks = dict[tuple[str, str, str], Ruling](), list[Task]()
    for (item_id, condition), trace in traces.items():
        for stage in judged_in(condition, published=published):
            if settled := _without_a_call(trace, stage):
                rulings[item_id, condition, stage] = settled
            # The authors' code has the answer of an ill-formed trace judged too, and then leaves that verdict out.
            if not settled or (tested.authors_prompts and stage == "answer" and trace.status == "unreadable"):
                tasks.append((item_id, f"{condition}/{stage}"))
    if tested.model.is_imported:
        outcomes = import_verdicts(tested, settings.model.id, dataset, traces, tasks, out)
    else:
        shown = as_published(cases.values(), dataset) if settings.authors_prompts else cases.values()
        by_id = dict(zip(cases, shown, strict=True))

        def programs(own: RulingSettings) -> dict[Task, Program[Verdict]]:
            judge = judge_of(own)
            return {task: _ask(judge, by_id, references, traces, *task) for task in tasks}

        outcomes = run_judge(settings, programs, out / "replies.parquet", make_jpegs)
    for (item_id, step), outcome in outcomes.items():
        condition, stage = step.split("/")
        rulings.setdefault((item_id, condition, stage), ruling(traces[item_id, condition], outcome))
    write_verdicts(rulings, out / "verdicts.parquet")

    write_blank_sheet(cases, references, traces, out / "label-sheet.csv")
    numbers = [*measures(tested.conditions, traces, rulings, published=published), *panel_agreement(out)]
    numbers += overlap([cases[item_id] for item_id in references], paths.adapter(model))
    if (labels := paths.link("labels", dataset, model)).is_file() and paths.repeat.get() in (None, 1):
        numbers += agreement(labels.resolve(), references, traces, rulings)
    write_evidence(
        numbers, {i: cases[i].group for i in references}, judge_name(settings.model), out, StagewiseParams.headlines
    )


def _ask(
    judge: Judge | AuthorsJudge,
    cases: Mapping[str, Case],
    references: Mapping[str, Trace],
    traces: Mapping[Task, Trace],
    item_id: str,
    step: str,
) -> Program[Verdict]:
    condition, stage = step.split("/")
    case, trace = cases[item_id], traces[item_id, condition]
    if stage == "answer":
        return judge.answer(case.question, trace.answer)
    if isinstance(judge, AuthorsJudge):
        return judge.stage(case, references[item_id], trace, stage)
    return judge.passage(_passage(case, references[item_id], trace, stage))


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
