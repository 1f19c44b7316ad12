"""Keep the references that are well formed and correct. Their items are the benchmark; rejects are not retried."""

import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from medrepro.answers import read_choice, visible_text
from medrepro.calls.driver import Outcome
from medrepro.calls.prompts import Prompts
from medrepro.calls.question import Question
from medrepro.calls.types import Message, Program, Request
from medrepro.files.tables import read_table, write_table
from medrepro.judges.base import Verdict
from medrepro.pipeline import paths
from medrepro.pipeline.calling import Task, run_programs
from medrepro.pipeline.cases import Case, read_cases
from medrepro.pipeline.evidence import Number, Observation, judge_name, write_evidence
from medrepro.pipeline.judging import run_judge
from medrepro.pipeline.raters import panel_agreement
from schemas.results import REFERENCES
from schemas.stagewise import Drafts, FilterSettings, Traces
from stages.stagewise.giveaway import gives_away
from stages.stagewise.rulings import Ruling, judge_of, ruling, write_verdicts
from stages.stagewise.tracing import OPENERS, Trace, read_traces, trace_rows

prompt = Prompts("stages/stagewise/prompts/filter")


def run(dataset: str) -> None:
    out, source = paths.stagewise(dataset, REFERENCES, "filter"), paths.stagewise(dataset, REFERENCES, "reference")
    filter_references(FilterSettings.read(paths.settings("filter")), dataset, source, out)


def filter_references(settings: FilterSettings, dataset: str, source: Path, out: Path) -> None:
    cases = read_cases(dataset)
    drafts = {item_id: trace for (item_id, _), trace in read_traces(source / "drafts.parquet", Drafts).items()}
    imported = dict(read_table(Drafts, source / "drafts.parquet").select("item_id", "imported_verdict").iter_rows())

    if settings.authors_prompts or settings.model.is_imported:  # the authors' code takes every line of their file
        imported |= {i: True for i, draft in drafts.items() if imported[i] is None and not draft.reply_keys}
    rulings = {i: r for i, draft in drafts.items() if (r := _without_a_call(draft, cases[i].question, imported[i]))}
    rulings |= _ask_judge(settings, cases, {i: draft for i, draft in drafts.items() if i not in rulings}, out)
    kept = {item_id: drafts[item_id] for item_id, verdict in rulings.items() if verdict.label}

    numbers = list(_funnel(drafts, rulings))
    counts = [f"{sum(bool(seen.value) for seen in number.items.values())} {number.metric}" for number in numbers]
    print(f"{dataset}: of {len(drafts)} references, {', '.join(counts).replace('_', ' ')}", file=sys.stderr)
    if not kept:
        print(
            "warning: no reference was kept, so every result will be undefined. Raise the limit, choose a stronger "
            "reference model, or set `trace_format: sections` if it cannot keep the format.",
            file=sys.stderr,
        )
    numbers += panel_agreement(out)
    if settings.giveaway:
        numbers += _giveaways(kept, cases)
    write_table(Traces, trace_rows({(i, "reference"): trace for i, trace in kept.items()}), out / "kept.parquet")
    write_verdicts({(i, "reference", "answer"): verdict for i, verdict in rulings.items()}, out / "verdicts.parquet")
    write_evidence(numbers, {i: cases[i].group for i in drafts}, judge_name(settings.model), out)


def _without_a_call(draft: Trace, question: Question, imported: bool | None) -> Ruling | None:
    if draft.status == "failed":
        return Ruling("failed", None, "the reference's call failed", draft.reply_keys)
    if draft.status == "absent":
        return Ruling("ok", False, "not in the imported file", [])
    if draft.status == "unreadable":
        return Ruling("unreadable", False, "not well formed", draft.reply_keys)
    if imported is not None:
        return Ruling("ok", imported, "the imported file's verdict", [])
    leads = question.options and re.match(rf"{question.answer}(?:$|[.):])", draft.answer)
    if leads and read_choice(draft.answer, question.options) == question.answer:
        return Ruling("ok", True, "leads with the right letter", draft.reply_keys)
    return None


def _ask_judge(
    settings: FilterSettings, cases: Mapping[str, Case], drafts: Mapping[str, Trace], out: Path
) -> dict[str, Ruling]:
    reports: Mapping[str, Outcome[str]] = {}
    if settings.case_reports:
        reports = _case_reports(settings, cases, [cases[item_id] for item_id in drafts], out)
    rulings, asked = {}, {}
    for item_id, draft in drafts.items():
        report = reports.get(item_id, Outcome(""))
        if report.value is None:
            rulings[item_id] = ruling(draft, Outcome[Verdict](error=f"no case report: {report.error}"))
        else:
            asked[item_id, "answer"] = cases[item_id].question, draft.answer, report.value

    def programs(own: FilterSettings) -> dict[Task, Program[Verdict]]:
        judge = judge_of(own)
        return {task: judge.answer(*texts) for task, texts in asked.items()}

    outcomes = run_judge(settings, programs, out / "replies.parquet")
    return rulings | {item_id: ruling(drafts[item_id], outcome) for (item_id, _), outcome in outcomes.items()}


def _case_reports(
    settings: FilterSettings, cases: Mapping[str, Case], wanted: list[Case], out: Path
) -> dict[str, Outcome[str]]:
    """Have the judge write a report on each item's images from all their questions, once per set of images."""
    questions: dict[object, list[Question]] = {}
    for case in cases.values():
        questions.setdefault((case.split, case.pictures), []).append(case.question)

    def write(case: Case) -> Program[str]:
        text = prompt("case_report", questions=questions[case.split, case.pictures])
        reply = yield Request((Message("user", (text, *case.pictures)),), settings.judging.decoding, "case-report")
        return visible_text(reply.text).strip()

    programs = {(case.item_id, "case-report"): write(case) for case in wanted}
    outcomes = run_programs(settings, programs, out / "case-report-replies.parquet", len(programs))
    return {item_id: outcome for (item_id, _), outcome in outcomes.items()}


def _funnel(drafts: Mapping[str, Trace], rulings: Mapping[str, Ruling]) -> Iterator[Number]:
    """Yield the share of the tested items that passes each step of the filter."""
    for metric, passing in {"generated": ("ok", "unreadable"), "well_formed": ("ok",)}.items():
        items = {
            i: Observation("failed" if d.status == "failed" else "ok", d.status in passing, d.reply_keys)
            for i, d in drafts.items()
        }
        yield Number("funnel", metric, items, judged=False)
    for metric in ("correct", "kept"):
        yield Number("funnel", metric, {i: Observation(r.status, r.label, r.reply_keys) for i, r in rulings.items()})


def _giveaways(kept: Mapping[str, Trace], cases: Mapping[str, Case]) -> Iterator[Number]:
    for condition, stages in {"rep-v": ["visual"], "rep-k": ["knowledge"], "rep-vk": ["visual", "knowledge"]}.items():
        items = {}
        for i, trace in kept.items():
            texts = (trace.text(stage).removeprefix(f"{OPENERS[stage]} ") for stage in stages)
            items[i] = Observation("ok", any(gives_away(text, cases[i].question) for text in texts), trace.reply_keys)
        yield Number(condition, "giveaway", items, judged=False)
