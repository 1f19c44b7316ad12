"""The declaration of the stage-wise diagnosis."""

from collections.abc import Iterator

from medrepro.engines.pins import same_weights
from medrepro.pipeline.declaration import Models, Protocol, Role, Stage, Step, UserFile, filled
from schemas.params import Params, unknown
from schemas.protocol import JudgeSettings
from schemas.results import REFERENCES
from schemas.stagewise import (
    FilterSettings,
    InterveneSettings,
    ReferenceSettings,
    StagewiseDesign,
    StagewiseParams,
    WriterSettings,
)

JUDGE = Role[StagewiseParams]("judge", lambda step: step.block.judge)
_REFERENCE = Role[StagewiseParams](
    "reference", lambda step: None if step.dataset in step.block.gold else step.block.reference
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
    if block.datasets and not block.judge:
        yield "stagewise.judge: is missing; name one of the models"
    if not block.reference and (lacking := [name for name in block.datasets if name not in block.gold]):
        yield f"stagewise.reference: is missing; name a model, or a file under stagewise.gold.{lacking[0]}"
    if block.case_reports and judge and not judge.sees_images:
        yield "stagewise.case_reports: the judge writes them, so it must be a model that sees images"


def writer(step: Step[StagewiseParams], models: Models, role: Role[StagewiseParams]) -> WriterSettings | None:
    """Make the settings of the model that writes references. Imported references have none."""
    name = role.model(step)
    return step.calling(WriterSettings, models, role, trace_format=step.block.format_of(name)) if name else None


def _intervening(step: Step[StagewiseParams], models: Models) -> InterveneSettings:
    controls = step.block.controls
    switched = {"own-vk": controls.own_stages, "other-vk": controls.other_reference, "no-image": controls.no_image}
    conditions = ["rep-v", "rep-k", "rep-vk", *(condition for condition, on in switched.items() if on)]
    return step.calling(InterveneSettings, models, trace_format=step.block.format_of(step.model), conditions=conditions)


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
            files=[UserFile(link="gold-{dataset}", key="stagewise.gold.{dataset}", holds="rows")],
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
            inputs=["filter/kept.parquet"],
            writes_evidence=False,
            settings=lambda step, models: step.calling(
                WriterSettings, models, trace_format=step.block.format_of(step.model)
            ),
        ),
        Stage(
            name="intervene",
            module="stagewise.intervene",
            inputs=["filter/kept.parquet", "trace"],
            writes_evidence=False,
            settings=_intervening,
        ),
        Stage(
            name="judge",
            module="stagewise.judge",
            inputs=[
                *("filter/kept.parquet", "trace", "intervene"),
                *("artifacts/config/intervene-{model}.json", "artifacts/adapters/{model}"),
            ],
            asks_tested_model=False,
            roles=[JUDGE],
            files=[
                UserFile(link="labels-{dataset}-{model}", key="stagewise.labels.{dataset}.{model}", holds="replies")
            ],
            settings=lambda step, models: step.calling(JudgeSettings, models, JUDGE),
            shared_settings=True,
        ),
    ],
    faults=_faults,
    design=_design,
    workloads="stages.stagewise.workload:workloads",
    questions="stages.stagewise.questions:questions",
)
