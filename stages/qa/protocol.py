"""The declaration of plain question answering."""

from collections.abc import Iterator, Sequence

from medrepro.calls.types import Decoding
from medrepro.engines.pins import same_weights
from medrepro.engines.trial import RequestShape
from medrepro.pipeline.declaration import Models, Protocol, Role, Stage, Step, Unseen, filled
from medrepro.pipeline.passes import with_prompts
from medrepro.pipeline.workload import Workload, measure, measure_judge
from schemas.params import Params, unknown
from schemas.protocol import JudgeSettings
from schemas.qa import Asking, FloorSettings, QaDesign, QaParams, QaSettings
from schemas.results import FLOORS
from schemas.review import JudgedRate

_JUDGE_TOKENS = 60  # a guess, for a stage with no reply to measure
_JUDGE = Role[QaParams]("qa_judge", lambda step: step.block.judge)


def _faults(block: QaParams, params: Params) -> Iterator[str]:
    yield from unknown("qa.judge", [block.judge], params.models)
    if (scoring := block.as_published) and scoring.missing != "wrong" and scoring.denominator != "all":
        yield "qa.as_published.missing: a missing reply can count as an answer only with `denominator: all`"
    if scoring and scoring.unreadable != "wrong" and scoring.denominator == "readable":
        yield "qa.as_published.unreadable: `denominator: readable` leaves such replies out, so they count as nothing"


def _asking(step: Step[QaParams], models: Models) -> QaSettings:
    judge = step.calling(JudgeSettings, models, _JUDGE) if step.block.judge else None
    asking = None if models[step.model].is_imported else filled(Asking, step.block)
    return step.calling(QaSettings, models, asking=asking, judge=judge)


def _design(block: QaParams, params: Params, models: Models) -> QaDesign:
    return filled(
        QaDesign,
        block,
        own_judge=[name for name in block.models if block.judge and same_weights(models[name], models[block.judge])],
        of_studies=[name for name in block.datasets if params.datasets[name].terms.kind == "studies"],
    )


def _workloads(steps: Sequence[Step[QaParams]], unseen: Unseen) -> list[Workload]:
    """Count the calls. For a data set that is not here yet, each item is taken to need one control, if any is on."""
    from stages.qa.ask import answered

    found = []
    for step in steps[1:]:
        block, settings = step.block, QaSettings.read(step.settings_file)
        verdicts = block.tested(unseen or {})
        calls = verdicts * (2 if block.controls.no_image or block.controls.shuffled else 1)
        if unseen is None:
            with with_prompts(step.passes):
                answers = answered(step.dataset, settings, step.output).values()
            verdicts = sum(a.item.question.kind == "open" and a.correct is None and not a.missing for a in answers)
        if not settings.model.is_imported:
            tokens = min(block.token_limit, 300 if block.prompt == "reasoning" else 10)
            found.append(measure(step.name, step.model, calls, tokens, step.output, "replies.parquet"))
        if block.judge:
            found += measure_judge(
                step.name,
                block.judge,
                step.params.models,
                verdicts,
                _JUDGE_TOKENS,
                step.output,
                "judge-replies.parquet",
            )
    return found


PROTOCOL = Protocol(
    name="qa",
    order=0,
    block=QaParams,
    stages=[
        Stage(
            name="constant",
            module="qa.floors",
            per="dataset",
            folder=FLOORS,
            asks_tested_model=False,
            shared_settings=True,
            settings=lambda step, _: filled(FloorSettings, step.block, seed=step.params.seed),
        ),
        Stage(
            name="qa",
            module="qa.ask",
            takes_imported=True,
            roles=[_JUDGE],
            settings=_asking,
            shapes=lambda step: [RequestShape(Decoding(0.0, 1.0, step.block.token_limit), images=1)],
        ),
    ],
    faults=_faults,
    design=_design,
    workloads=_workloads,
    questions="stages.qa.questions:questions",
    judged=[JudgedRate(pattern="baseline/accuracy", ask="Is the model's answer correct?")],
)
