"""The declaration of the traps."""

from collections.abc import Iterator, Sequence

from medrepro.calls.types import Decoding
from medrepro.engines.trial import RequestShape
from medrepro.pipeline.declaration import Protocol, Stage, Step, Unseen, UserFile, filled
from medrepro.pipeline.workload import Workload, measure
from schemas.params import Params, unknown
from schemas.results import FLOORS
from schemas.review import JudgedRate
from schemas.traps import AUTHORS_DECODING, AUTHORS_FIELDS, AskSettings, PoseSettings, TrapsDesign, TrapsParams
from stages.traps.published import MEDVH


def _derived(block: TrapsParams, params: Params) -> list[str]:
    """Name the data sets whose traps we derive, since they are not MedVH."""
    return [name for name, entry in params.datasets.items() if name in block.datasets and entry.source != "medvh"]


def _faults(block: TrapsParams, params: Params) -> Iterator[str]:
    derived = _derived(block, params)
    yield from unknown("traps.positives", block.positives, block.datasets)
    for dataset in block.datasets:
        unfit = {"cli", "report"} if dataset in derived else {"blank_image"}
        if set(block.tasks) <= unfit:
            yield f"traps.tasks: none of them can run on {dataset}, which cannot give {' or '.join(sorted(unfit))}"
        if dataset in derived and dataset in block.positives:
            yield f"traps.positives.{dataset}: only MedVH has reports to score"


def _shapes(step: Step[TrapsParams]) -> Iterator[RequestShape]:
    block, free_text = step.block, {"fcj", "report"}
    if block.as_published and set(block.tasks) - free_text:
        yield RequestShape(AUTHORS_DECODING, images=1, system=True, only_fields=AUTHORS_FIELDS)
    limits = [] if block.as_published and "fcj" not in block.tasks else [block.choice_tokens]
    for tokens in limits + ([block.text_tokens] if free_text & set(block.tasks) else []):
        yield RequestShape(Decoding(0.0, 1.0, tokens), images=1, system=True)


def _workloads(steps: Sequence[Step[TrapsParams]], unseen: Unseen) -> list[Workload]:
    pose, *asking = steps
    block, guessed = pose.block, 0
    if unseen is None:
        for step in steps:
            step.run()
    elif pose.dataset in _derived(block, pose.params):  # at most: a trap and a control per item and task
        guessed = 2 * block.tested(unseen) * len(set(block.tasks) - {"cli", "report"})
    else:
        guessed = min(rows := sum(unseen.values()), 2 * (block.limit or rows) * len(block.tasks))
    calls = 2 * guessed if block.shuffle else guessed
    return [measure(step.name, step.model, calls, block.choice_tokens, step.output) for step in asking]


PROTOCOL = Protocol(
    name="traps",
    order=4,
    block=TrapsParams,
    stages=[
        Stage(
            name="pose",
            module="traps.pose",
            per="dataset",
            folder=FLOORS,
            asks_tested_model=False,
            files=[UserFile(link="positives-{dataset}", key="traps.positives.{dataset}", holds="rows")],
            settings=lambda step, _: filled(
                PoseSettings,
                step.block,
                seed=step.params.seed,
                derived=step.dataset in _derived(step.block, step.params),
            ),
        ),
        Stage(
            name="traps",
            module="traps.ask",
            inputs=["pose"],
            shapes=_shapes,
            files=[UserFile(link="labeller", key="traps.labeller")],
            settings=lambda step, models: step.calling(AskSettings, models),
        ),
    ],
    faults=_faults,
    repository=MEDVH,
    design=lambda block, params, _: filled(TrapsDesign, block, derived=_derived(block, params)),
    workloads=_workloads,
    questions="stages.traps.questions:questions",
    judged=[
        JudgedRate(
            pattern="report*/chair_reports",
            ask="Does the report assert or suspect a finding that is not in the list?",
            reference="The study's findings",
        )
    ],
)
