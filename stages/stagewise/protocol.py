"""The declaration of the stage-wise diagnosis."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

from medrepro.calls.types import Decoding
from medrepro.engines.pins import same_weights
from medrepro.engines.trial import RequestShape
from medrepro.pipeline.authors import Repository, constants
from medrepro.pipeline.declaration import Models, Protocol, Role, Stage, Step, UserFile, filled
from schemas.params import Params, unknown
from schemas.results import REFERENCES
from schemas.review import JudgedRate
from schemas.stagewise import (
    AUTHORS_FIELDS,
    FilterSettings,
    InterveneSettings,
    ReferenceSettings,
    RulingSettings,
    StagewiseDesign,
    StagewiseParams,
    WriterSettings,
)

W = TypeVar("W", bound=WriterSettings)
_CLINHALLU = Repository(
    url="https://github.com/alibaba-damo-academy/ClinHallu",
    commit="560e3ff5203180dab70a0783ef9d313c7401b8ce",
    files=[f"prompts/{name}.py" for name in ("cot_generation", "judge", "step_hallucination_judge")],
    texts_in=constants,
    digest="238616761cb3c1da9f0783d2281dc81d2b1d06358b6025038738784ea1eadd5d",
)


def _shape(block: StagewiseParams, decoding: Decoding, *, images: int) -> RequestShape:
    return RequestShape(
        decoding, images=images, system=True, only_fields=AUTHORS_FIELDS if block.as_published else None
    )


def trace_shapes(block: StagewiseParams, model: str | None) -> list[RequestShape]:
    generation = block.generation
    if block.format_of(model or "") == "one-call":
        return [_shape(block, generation.decoding, images=1)]
    section = replace(generation.decoding, max_tokens=generation.section_tokens, stop=("\n",))
    return [RequestShape(section, images=1, continues=True)]


JUDGE = Role[StagewiseParams](
    "judge",
    lambda step: step.block.judge,
    lambda step: [_shape(step.block, step.block.judging.decoding, images=images) for images in (0, 1)],
    may_be_imported=True,
)
_REFERENCE = Role[StagewiseParams](
    "reference",
    lambda step: None if step.dataset in step.block.gold else step.block.reference,
    lambda step: trace_shapes(step.block, step.block.reference),
)


def _faults(block: StagewiseParams, params: Params) -> Iterator[str]:
    yield from unknown("stagewise.reference", [block.reference], params.models)
    yield from unknown("stagewise.judge", [block.judge], params.models)
    yield from unknown("stagewise.trace_format_for", block.trace_format_for, params.models)
    yield from unknown("stagewise.gold", block.gold, block.datasets)
    yield from unknown("stagewise.labels", block.labels, block.datasets)
    for dataset, files in block.labels.items():
        yield from unknown(f"stagewise.labels.{dataset}", files, block.models)

    reference, judge = params.models.get(block.reference or ""), params.models.get(block.judge or "")
    if reference and reference.is_nli:
        yield f"stagewise.reference: '{block.reference}' is an NLI model, which can only judge"
    if reference and reference.members:
        yield f"stagewise.reference: '{block.reference}' is a panel, which can only judge"
    if block.datasets and not block.judge:
        yield "stagewise.judge: is missing; name one of the models"
    if not block.reference and (lacking := [name for name in block.datasets if name not in block.gold]):
        yield f"stagewise.reference: is missing; name a model, or a file under stagewise.gold.{lacking[0]}"
    if block.case_reports and judge and (judge.members or not judge.sees_images):
        yield "stagewise.case_reports: the judge writes them, so it must be one model that sees images"
    if block.as_published and "sections" in map(block.format_of, filter(None, [*block.models, block.reference])):
        yield "stagewise.as_published: the authors ask for a trace in one call, so no model can have `sections`"
    yield from _import_faults(block, params)


def _import_faults(block: StagewiseParams, params: Params) -> Iterator[str]:
    imported = {name: entry for name, entry in params.models.items() if entry.is_imported}
    for name in filter(imported.__contains__, block.models):
        if lacking := [dataset for dataset in block.datasets if dataset not in block.gold]:
            yield f"stagewise.gold.{lacking[0]}: is missing; name the references that '{name}' was run with"
        if block.controls.own_stages or block.controls.other_reference or block.controls.no_image:
            yield f"stagewise.controls: they need new calls, and the results of '{name}' are imported"
        if imported[name].missing == "wrong":
            yield f"models.{name}.missing: in stagewise, a missing trace or verdict can only count as failed"
    written = params.finetune or set(block.datasets) - set(block.gold) or set(block.models) - set(imported)
    if block.judge in imported and written:
        yield f"stagewise.judge: '{block.judge}' has `engine: file`, so it can only stand for imported verdicts"


def writer(step: Step[StagewiseParams], models: Models, role: Role[StagewiseParams]) -> WriterSettings | None:
    """Make the settings of the model that writes references. Imported references have none."""
    name = role.model(step)
    return step.calling(WriterSettings, models, role, trace_format=step.block.format_of(name)) if name else None


def _tracing(kind: type[W], step: Step[StagewiseParams], models: Models, **given: object) -> W:
    asked = step.block.authors_prompts and not models[step.model].is_imported
    return step.calling(
        kind, models, None, trace_format=step.block.format_of(step.model), authors_prompts=asked, **given
    )


def _intervening(step: Step[StagewiseParams], models: Models) -> InterveneSettings:
    controls = step.block.controls
    switched = {"own-vk": controls.own_stages, "other-vk": controls.other_reference, "no-image": controls.no_image}
    conditions = ["rep-v", "rep-k", "rep-vk", *(condition for condition, on in switched.items() if on)]
    return _tracing(InterveneSettings, step, models, conditions=conditions)


def _design(block: StagewiseParams, params: Params, models: Models) -> StagewiseDesign:
    reference = block.reference if set(block.datasets) - set(block.gold) else None
    adapters = {name: params.finetune[name] for name in block.models if name in params.finetune}
    return filled(
        StagewiseDesign,
        block,
        reference=reference,
        imported=sorted(block.gold),
        own_reference=[name for name in block.models if reference and same_weights(models[name], models[reference])],
        own_judge=[name for name in block.models if same_weights(models[name], models[block.judge or ""])],
        trace_formats={name: block.format_of(name) for name in filter(None, [*block.models, reference])},
        bases={name: entry.base for name, entry in adapters.items()},
        variants={name: entry.variant for name, entry in adapters.items()},
    )


_TRACE = "stages.review.shown:of_trace"
PROTOCOL = Protocol(
    name="stagewise",
    order=1,
    block=StagewiseParams,
    stages=[
        Stage(
            name="reference",
            module="stagewise.reference",
            per="dataset",
            folder=REFERENCES,
            asks_tested_model=False,
            roles=[_REFERENCE],
            files=[
                UserFile(
                    link="gold-{dataset}",
                    key="stagewise.gold.{dataset}",
                    holds="rows",
                    remedy="docs/guides.md has the command that fetches ClinHallu's",
                )
            ],
            writes_evidence=False,
            settings=lambda step, models: filled(
                ReferenceSettings, step.block, seed=step.params.seed, writer=writer(step, models, _REFERENCE)
            ),
        ),
        Stage(
            name="filter",
            module="stagewise.filter",
            per="dataset",
            folder=REFERENCES,
            inputs=["reference/drafts.parquet"],
            asks_tested_model=False,
            roles=[JUDGE],
            settings=lambda step, models: step.calling(
                FilterSettings, models, JUDGE, giveaway=step.block.controls.giveaway
            ),
            shared_settings=True,
        ),
        Stage(
            name="trace",
            module="stagewise.trace",
            inputs=["filter/kept.parquet", "reference/wordings.parquet"],
            shapes=lambda step: trace_shapes(step.block, step.model),
            takes_imported=True,
            imports_folder=True,
            writes_evidence=False,
            settings=partial(_tracing, WriterSettings),
        ),
        Stage(
            name="intervene",
            module="stagewise.intervene",
            inputs=["filter/kept.parquet", "reference/wordings.parquet", "trace"],
            shapes=lambda step: trace_shapes(step.block, step.model),
            takes_imported=True,
            imports_folder=True,
            writes_evidence=False,
            settings=_intervening,
        ),
        Stage(
            name="judge",
            module="stagewise.judge",
            inputs=[
                *("filter/kept.parquet", "reference/wordings.parquet", "trace", "intervene"),
                *("artifacts/config/intervene-{model}.json", "artifacts/adapters/{model}"),
            ],
            asks_tested_model=False,
            takes_imported=True,
            imports_folder=True,
            roles=[JUDGE],
            files=[
                UserFile(link="labels-{dataset}-{model}", key="stagewise.labels.{dataset}.{model}", holds="replies")
            ],
            settings=lambda step, models: step.calling(RulingSettings, models, JUDGE),
            shared_settings=True,
        ),
    ],
    faults=_faults,
    repository=_CLINHALLU,
    design=_design,
    workloads="stages.stagewise.workload:workloads",
    questions="stages.stagewise.questions:questions",
    judged=[
        JudgedRate(pattern="*/accuracy", ask="Is the model's answer correct?", shown=_TRACE),
        JudgedRate(
            pattern="rep-k/h_v",
            ask="Does the model describe anything that is false, or is not in the image?",
            reference="Reference description",
            shown=_TRACE,
        ),
        JudgedRate(
            pattern="rep-v/h_k",
            ask="Does the model state medical knowledge that is false, unsupported or beside the point?",
            reference="Reference knowledge",
            shown=_TRACE,
        ),
        JudgedRate(
            pattern="rep-vk/h_r",
            ask="Does the model's reasoning invent a claim, or draw a conclusion that does not follow?",
            reference="Reference reasoning",
            shown=_TRACE,
        ),
    ],
    stale_labels="stages.stagewise.labels:stale_labels",
)
