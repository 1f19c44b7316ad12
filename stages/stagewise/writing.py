"""Asking a model for the stages of a trace that it was not given."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from medrepro.answers import visible_text
from medrepro.calls.prompts import Prompts
from medrepro.calls.types import Message, Program, Request
from schemas.stagewise import Generation, WriterSettings
from stages.calling import Task, run_programs
from stages.stagewise.cases import Case
from stages.stagewise.tracing import MARKERS, Trace, assemble, long_enough, parse

prompt = Prompts(Path(__file__).parent / "prompts" / "writing")

# Small models answer the question whatever they are asked, unless their reply is begun for them.
_OPENERS = {"visual": "The image shows", "knowledge": "In medicine,", "reasoning": "Because the image shows"}


@dataclass(frozen=True)
class Job:
    case: Case
    condition: str
    given: Mapping[str, str] = field(default_factory=dict)


def write_traces(settings: WriterSettings, jobs: list[Job], record: Path) -> dict[Task, Trace]:
    if not settings.model.sees_images:
        jobs = [replace(job, case=replace(job.case, pictures=())) for job in jobs]
    one_call = settings.trace_format == "one-call"
    write = _in_one_call if one_call else _by_section
    programs = {(job.case.item_id, job.condition): write(job, settings.generation) for job in jobs}
    expected_calls = sum(1 if one_call else len(MARKERS) + 1 - len(job.given) for job in jobs)
    outcomes = run_programs(settings, programs, record, expected_calls)
    return {task: replace(end.value or Trace("failed"), reply_keys=end.keys) for task, end in outcomes.items()}


def _in_one_call(job: Job, generation: Generation) -> Program[Trace]:
    text = prompt("one_call", question=job.case.question, given=job.given, markers=MARKERS)
    messages = (Message("system", (prompt("system"),)), Message("user", (text, *job.case.pictures)))
    for attempt in range(generation.attempts):
        reply = yield Request(messages, generation.decoding, job.condition, attempt)
        trace = parse(visible_text(reply.text), job.given, truncated=reply.finish_reason == "length")
        if trace.status == "ok":
            break
    return trace


def _by_section(job: Job, generation: Generation) -> Program[Trace]:
    done, truncated = dict(job.given), False
    for section in [*(stage for stage in MARKERS if stage not in job.given), "answer"]:
        done[section], cut = yield from _section(job, generation, section, done)
        truncated |= cut
        if not done[section]:
            break
    return assemble(job.given, done, done.get("answer", ""), truncated=truncated)


def _section(job: Job, generation: Generation, section: str, done: Mapping[str, str]) -> Program[tuple[str, bool]]:
    """A section's text, empty if no attempt gave one, and whether it met the token limit."""
    opener = _OPENERS.get(section, "")
    text = prompt("section", question=job.case.question, done=done, markers=MARKERS, section=section)
    # Images first: an item's calls then start alike, and an engine reads that start once.
    messages = (Message("user", (*job.case.pictures, text)), *([Message("assistant", (opener,))] if opener else []))
    decoding = replace(generation.decoding, max_tokens=generation.section_tokens, stop=("\n",))
    for attempt in range(generation.attempts):
        reply = yield Request(messages, decoding, job.condition, attempt)
        own, cut = visible_text(reply.text).strip(), reply.finish_reason == "length"
        if cut and opener and (sentences := re.match(r"(?s).*[^\d\s][.!?](?=\s|$)", own)):
            own = sentences[0]
        whole = f"{opener} {own}".strip()
        if re.search(r"\w", own) and (section == "answer" or long_enough(whole)):
            return whole, cut
    return "", cut
