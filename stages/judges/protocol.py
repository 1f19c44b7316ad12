"""The declaration of the measurement of judges."""

from collections.abc import Iterator, Sequence

from medrepro.engines.trial import RequestShape
from medrepro.files.tables import read_table
from medrepro.judges import green
from medrepro.pipeline.declaration import Models, Protocol, Stage, Step, Unseen, UserFile, filled
from medrepro.pipeline.workload import Workload, measure_judge
from schemas.judges import JUDGES, AgreementSettings, BaselineSettings, JudgedRatings, JudgesDesign, JudgesParams
from schemas.params import Params, unknown
from schemas.results import FLOORS

_VERDICT_TOKENS = 60  # a guess, for a stage with no reply to measure


def _faults(block: JudgesParams, params: Params) -> Iterator[str]:
    if block.datasets and not block.models:
        yield "judges.models: is empty; name the judges to measure, or empty judges.datasets"
    yield from unknown("judges.green_prompts", block.green_prompts, block.models)
    for name in filter(params.models.__contains__, block.green_prompts):
        if not params.models[name].spec.takes_chat_template:
            yield f"judges.green_prompts.{name}: GREEN's input needs `engine: transformers` or `vllm`"


def _settings(step: Step[JudgesParams], models: Models) -> AgreementSettings:
    if as_green := step.model in step.block.green_prompts:
        fixed = {"chat_template": green.CHAT_TEMPLATE, "context": green.CONTEXT}
        models = {step.model: models[step.model].model_copy(update=fixed)}
    return step.calling(AgreementSettings, models, green=as_green)


def _workloads(steps: Sequence[Step[JudgesParams]], unseen: Unseen) -> list[Workload]:
    found = []
    for step in steps[1:]:
        verdicts = step.block.tested(unseen or {})
        if unseen is None:
            step.run()
            verdicts = read_table(JudgedRatings, step.output / "verdicts.parquet")["judge_says_wrong"].null_count()
        found += measure_judge(step.name, step.model, step.params.models, verdicts, _VERDICT_TOKENS, step.output)
    return found


PROTOCOL = Protocol(
    name=JUDGES,
    order=8,
    block=JudgesParams,
    stages=[
        Stage(
            name="baselines",
            module="judges.baselines",
            per="dataset",
            folder=FLOORS,
            asks_tested_model=False,
            shared_settings=True,
            settings=lambda step, _: filled(BaselineSettings, step.block, seed=step.params.seed),
        ),
        Stage(
            name="agreement",
            module="judges.agreement",
            files=[UserFile(link="green-prompt-{model}", key="judges.green_prompts.{model}")],
            settings=_settings,
            shapes=lambda step: [RequestShape(step.block.judging.decoding, system=True)],
        ),
    ],
    faults=_faults,
    design=lambda block, *_: filled(JudgesDesign, block, green=sorted(block.green_prompts)),
    workloads=_workloads,
    questions="stages.judges.questions:questions",
)
