"""Asking a model for the stages of a trace that it was not given."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from medrepro.answers import visible_text
from medrepro.calls.jpeg import make_jpegs
from medrepro.calls.prompts import Prompts
from medrepro.calls.types import Message, Program, Request
from medrepro.judges.base import cut_before_answer
from medrepro.pipeline import paths
from medrepro.pipeline.authors import read_authors_prompts
from medrepro.pipeline.calling import Task, run_programs
from medrepro.pipeline.cases import Case
from schemas.stagewise import AUTHORS_FIELDS, WriterSettings
from stages.stagewise import published
from stages.stagewise.results_folder import import_traces
from stages.stagewise.tracing import MARKERS, OPENERS, Trace, assemble, long_enough, parse

prompt = Prompts("stages/stagewise/prompts/writing")


@dataclass(frozen=True)
class Job:
    case: Case
    condition: str
    given: Mapping[str, str] = field(default_factory=dict)


def write_traces(settings: WriterSettings, jobs: list[Job], record: Path) -> dict[Task, Trace]:
    dataset = paths.dataset_of(record)
    if settings.model.is_imported:
        return import_traces(settings, dataset, [(job.case.item_id, job.condition) for job in jobs], record.parent)
    if settings.authors_prompts:
        cases = published.as_published([job.case for job in jobs], dataset)
        jobs = [replace(job, case=case) for job, case in zip(jobs, cases, strict=True)]
    if not settings.model.sees_images:
        jobs = [replace(job, case=replace(job.case, pictures=())) for job in jobs]
    program = partial(_as_published, read_authors_prompts("stagewise")) if settings.authors_prompts else trace_program
    programs = {(job.case.item_id, job.condition): program(job, settings) for job in jobs}
    expected_calls = sum(calls_per_trace(settings, len(job.given)) for job in jobs)
    outcomes = run_programs(
        settings, programs, record, expected_calls, make_jpegs, well_formed=lambda trace: trace.status == "ok"
    )
    return {task: replace(end.value or Trace("failed"), reply_keys=end.keys) for task, end in outcomes.items()}


def trace_program(job: Job, settings: WriterSettings) -> Program[Trace]:
    return (_in_one_call if settings.trace_format == "one-call" else _by_section)(job, settings)


def calls_per_trace(settings: WriterSettings, given_stages: int) -> int:
    """Count the calls that one trace takes if none has to be repeated."""
    return 1 if settings.trace_format == "one-call" else len(MARKERS) + 1 - given_stages


def one_call_messages(case: Case, given: Mapping[str, str], stages: Collection[str] = MARKERS) -> tuple[Message, ...]:
    """Build the prompt for a whole trace. Only fine-tuning asks for fewer than all `stages`."""
    markers = {stage: marker for stage, marker in MARKERS.items() if stage in stages}
    text = prompt("one_call", question=case.question, given=given, markers=markers)
    return Message("system", (prompt("system", markers=markers),)), Message("user", (text, *case.pictures))


def section_messages(case: Case, section: str, done: Mapping[str, str], opener: str) -> tuple[Message, ...]:
    text = prompt("section", question=case.question, done=done, markers=MARKERS, section=section)
    # Images first: an item's calls then start alike, and an engine reads that start once.
    return Message("user", (*case.pictures, text)), *([Message("assistant", (opener,))] if opener else [])


def _in_one_call(job: Job, settings: WriterSettings) -> Program[Trace]:
    generation, messages = settings.generation, one_call_messages(job.case, job.given)
    for attempt in range(generation.attempts):
        reply = yield Request(messages, generation.decoding, job.condition, attempt)
        trace = parse(visible_text(reply.text), job.given, truncated=reply.finish_reason == "length")
        if trace.status == "ok":
            break
    return trace


def _as_published(texts: published.Texts, job: Job, settings: WriterSettings) -> Program[Trace]:
    generation, messages = settings.generation, published.trace_messages(texts, job.case, job.given)
    for attempt in range(generation.attempts):
        reply = yield Request(messages, generation.decoding, job.condition, attempt, only_fields=AUTHORS_FIELDS)
        trace = published.parse(reply.text, job.given, truncated=reply.finish_reason == "length")
        if trace.status == "ok":
            break
    return trace


def _by_section(job: Job, settings: WriterSettings) -> Program[Trace]:
    done, truncated = dict(job.given), False
    for section in [*(stage for stage in MARKERS if stage not in job.given), "answer"]:
        done[section], cut = yield from _section(job, settings, section, done)
        truncated |= cut
        if not done[section]:
            break
    return assemble(job.given, done, done.get("answer", ""), truncated=truncated)


def _section(job: Job, settings: WriterSettings, section: str, done: Mapping[str, str]) -> Program[tuple[str, bool]]:
    """Ask for one section. Return its text, empty if no attempt gave one, and whether it met the token limit."""
    generation = settings.generation
    opener = OPENERS.get(section, "") if settings.model.continues_replies else ""
    messages = section_messages(job.case, section, done, opener)
    decoding = replace(generation.decoding, max_tokens=generation.section_tokens, stop=("\n",))
    for attempt in range(generation.attempts):
        reply = yield Request(messages, decoding, job.condition, attempt)
        own, cut = visible_text(reply.text).strip(), reply.finish_reason == "length"
        if cut and (sentences := re.match(r"(?s).*[^\d\s][.!?](?=\s|$)", own)):
            own = sentences[0]
            if section == "answer" and cut_before_answer(job.case.question, own):
                break
        elif cut and section == "answer":  # "No" may be the start of "Nodule"
            continue
        if re.search(r"\w", own) and (section == "answer" or long_enough(own)):
            return f"{opener} {own}".strip(), cut
    return "", cut
