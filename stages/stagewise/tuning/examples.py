"""A reference trace as prompts with their wanted replies. The prompts are those that a test asks with."""

from dataclasses import replace

from medrepro.calls.types import Decoding, Message, Request
from medrepro.pipeline.authors import read_authors_prompts
from medrepro.pipeline.cases import Case
from medrepro.tuning.recipe import TrainingExample
from schemas.finetune import TAUGHT, FinetuneSettings
from stages.stagewise.published import trace_messages
from stages.stagewise.tracing import ANSWER, MARKERS, OPENERS, Trace
from stages.stagewise.writing import one_call_messages, section_messages

_UNUSED = Decoding(0.0, 1.0, 1)  # nothing is sampled


def training_examples(case: Case, reference: Trace, settings: FinetuneSettings) -> list[TrainingExample]:
    """Turn a reference trace into examples. The answer is the data set's, not the reference's wording of it."""
    if not settings.model.sees_images:
        case = replace(case, pictures=())
    stages = {stage: reference.text(stage) for stage in TAUGHT[settings.variant]}
    if settings.trace_format == "sections":
        return _by_section(case, stages)
    parts = [*(f"{MARKERS[stage]}\n{text}" for stage, text in stages.items()), f"{ANSWER} {_line(case.question.truth)}"]
    if settings.authors_prompts:
        return [_example(trace_messages(read_authors_prompts("stagewise"), case, {}), "\n\n".join(parts))]
    return [_example(one_call_messages(case, {}, stages), "\n\n".join(parts))]


def _by_section(case: Case, stages: dict[str, str]) -> list[TrainingExample]:
    found, done = [], dict[str, str]()
    for section, text in (stages | {"answer": case.question.answer}).items():
        text = _line(text)  # a line break ends a section
        # A reference of another format may start otherwise, and is then learnt whole.
        opener = OPENERS[section] if section in OPENERS and text.startswith(f"{OPENERS[section]} ") else ""
        found.append(_example(section_messages(case, section, done, opener), text.removeprefix(opener)))
        done[section] = text
    return found


def _line(text: str) -> str:
    return " ".join(text.split())


def _example(messages: tuple[Message, ...], reply: str) -> TrainingExample:
    return TrainingExample(Request(messages, _UNUSED, "training"), reply)
