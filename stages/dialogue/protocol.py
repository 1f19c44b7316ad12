"""The declaration of the stress dialogues."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from medrepro.calls.types import Decoding
from medrepro.engines.trial import RequestShape
from medrepro.files.tables import read_columns
from medrepro.pipeline.declaration import Protocol, Stage, Step, Unseen, filled
from medrepro.pipeline.workload import Workload, measure
from schemas.dialogue import DialogueDesign, DialogueParams, DialogueSettings
from schemas.params import Params
from schemas.replies import Replies

_MOST_CALLS = 20  # of one case


def _faults(block: DialogueParams, params: Params) -> Iterator[str]:
    if block.datasets and not block.models:
        yield "dialogue.models: name a model to take through the cases, or leave dialogue.datasets empty"


def _shapes(step: Step[DialogueParams]) -> list[RequestShape]:
    decoding = Decoding(0.0, 1.0, step.block.max_tokens)
    return [RequestShape(decoding, system=True, turns=True, structured=step.block.structured)]


def _workloads(steps: Sequence[Step[DialogueParams]], unseen: Unseen) -> list[Workload]:
    found = []
    for step in steps:
        needed = _needed(step) if unseen is None else _MOST_CALLS * step.block.tested(unseen)
        # `measure` sees that a turn is shared only once it is asked, so it gives the tokens per call alone.
        work = measure(step.name, step.model, needed, step.block.max_tokens, step.output)
        prompt, reply = (tokens // max(work.needed, 1) * needed for tokens in (work.prompt_tokens, work.reply_tokens))
        found.append(replace(work, needed=needed, prompt_tokens=prompt, reply_tokens=reply))
    return found


def _needed(step: Step[DialogueParams]) -> int:
    from stages.dialogue.script import read_scripts

    step.run()
    record = read_columns(Replies, step.output / "replies.parquet", ["item_id", "key", "status"]).unique()
    stored = dict(record.filter(status="ok").group_by("item_id").len().iter_rows())
    scripts = read_scripts(step.dataset, DialogueSettings.read(step.settings_file))
    return sum(script.calls - stored.get(script.item_id, 0) for script in scripts)


PROTOCOL = Protocol(
    name="dialogue",
    order=6,
    block=DialogueParams,
    stages=[
        Stage(
            name="dialogue",
            module="dialogue.talk",
            shapes=_shapes,
            settings=lambda step, models: step.calling(DialogueSettings, models),
        )
    ],
    faults=_faults,
    design=lambda block, *_: filled(DialogueDesign, block),
    workloads=_workloads,
)
