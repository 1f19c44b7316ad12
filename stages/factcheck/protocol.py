"""The declaration of fact-checking."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from medrepro.calls.types import Decoding
from medrepro.engines.needs import NO_SCHEMAS
from medrepro.engines.pins import same_weights
from medrepro.engines.trial import RequestShape
from medrepro.pipeline.declaration import Models, Protocol, Role, Stage, Step, Unseen, UserFile, filled
from medrepro.pipeline.links import with_voters
from medrepro.pipeline.passes import with_prompts
from medrepro.pipeline.workload import Workload, measure, measure_judge
from schemas.factcheck import POOL, FactcheckDesign, FactcheckParams, FactcheckSettings, GatherSettings
from schemas.params import Params, unknown
from schemas.protocol import JudgeSettings
from schemas.results import FLOORS
from schemas.review import JudgedRate

_REPLY_TOKENS, _JUDGE_TOKENS = 300, 10  # guesses, for a stage with no reply to measure
_MATCHER = Role[FactcheckParams](
    "matcher",
    lambda step: step.block.judge,
    lambda step: [RequestShape(step.block.judging.decoding, structured=step.block.structured)],
)


def _faults(block: FactcheckParams, params: Params) -> Iterator[str]:
    yield from unknown("factcheck.corpus", block.corpus, block.datasets)
    yield from unknown("factcheck.judge", [block.judge], params.models)
    if block.corpus and "rag" not in block.strategies:
        yield "factcheck.corpus: only rag reads it, which is not among factcheck.strategies"
    pooled = "medprompt" in block.strategies or ("rag" in block.strategies and set(block.datasets) - set(block.corpus))
    if block.pool_split == block.split and pooled:
        yield "factcheck.pool_split: is the tested split, from which no example or passage may come"
    imported = [name for name in block.models if name in params.models and params.models[name].is_imported]
    if imported and set(block.strategies) != {"zero_shot"}:
        yield f"factcheck.strategies: '{imported[0]}' has `engine: file`, with one reply per text. Use [zero_shot]"
    if imported and block.structured:
        yield f"factcheck.structured: the replies of '{imported[0]}' are imported, so no schema can hold them"
    if (block.matcher == "judge") != bool(block.judge):
        yield "factcheck.judge: goes with `matcher: judge`; set both, or neither"
    for name in filter(params.models.__contains__, with_voters(params, [block.judge or ""])):
        if (judge := params.models[name]).is_nli:
            yield f"factcheck.judge: '{name}' is an NLI model, which cannot compare two places in a text"
        elif block.structured and not (judge.members or judge.follows_schemas):
            yield f"factcheck.structured: {name}: {NO_SCHEMAS}"


def _shapes(step: Step[FactcheckParams]) -> Iterator[RequestShape]:
    block = step.block
    longest = Decoding(0.0, 1.0, block.answer_tokens + block.reasoning_tokens)
    if "zero_shot" in block.strategies or "rag" in block.strategies:
        yield RequestShape(replace(longest, max_tokens=block.answer_tokens), system=True, structured=block.structured)
    if set(block.strategies) - {"zero_shot", "rag"}:
        yield RequestShape(longest, system=True, structured=block.structured)
    if "medprompt" in block.strategies:
        yield RequestShape(
            replace(longest, temperature=block.vote_temperature), system=True, structured=block.structured
        )
    if "budget_forcing" in block.strategies:
        yield RequestShape(longest, system=True, turns=True, continues=any(block.waits))


def _gathering(step: Step[FactcheckParams], models: Models) -> GatherSettings:
    block = step.block
    pool_limit = block.pool_limit if "medprompt" in block.strategies else 0
    passages = block.passages if "rag" in block.strategies else 0
    return filled(GatherSettings, block, seed=step.params.seed, pool_limit=pool_limit, passages=passages)


def _checking(step: Step[FactcheckParams], models: Models) -> FactcheckSettings:
    judge = step.calling(JudgeSettings, models, _MATCHER) if step.block.judge else None
    return step.calling(FactcheckSettings, models, judge=judge)


def _design(block: FactcheckParams, params: Params, models: Models) -> FactcheckDesign:
    return filled(
        FactcheckDesign,
        block,
        sources={name: params.datasets[name].source for name in block.datasets},
        own_judge=[name for name in block.models if block.judge and same_weights(models[name], models[block.judge])],
        imported=[name for name in block.models if models[name].is_imported],
        own_corpus=list(block.corpus),
        emulated=[n for n in block.models if "budget_forcing" in block.strategies and not models[n].continues_replies],
    )


def _workloads(steps: Sequence[Step[FactcheckParams]], unseen: Unseen) -> list[Workload]:
    """Count the most calls: each debate and panel runs its longest course, and the judge gets each flagged text."""
    from stages.factcheck import ask

    gather, *checking = steps
    block, found = gather.block, []
    if unseen is None:
        gather.run()
    for step in checking:
        settings = FactcheckSettings.read(step.settings_file)
        if unseen is None:
            with with_prompts(step.passes):
                checks, _ = ask.checked(step.dataset, settings, step.output)
            waiting = [name for (_, name), check in checks.items() if check.verdict is None]
            verdicts = sum(bool(c.item.span) and c.hit is None for (_, name), c in checks.items() if name != POOL)
        else:
            pool = unseen.get(block.pool_split, 0) if "medprompt" in block.strategies else 0
            waiting = [*block.conditions] * block.tested(unseen)
            waiting, verdicts = waiting + [POOL] * min(pool, block.pool_limit or pool), len(waiting)
        calls = sum(ask.most_calls(name, settings) for name in waiting)
        tokens = min(_REPLY_TOKENS, block.reasoning_tokens + block.answer_tokens)
        if not settings.model.is_imported:
            found.append(measure(step.name, step.model, calls, tokens, step.output, "[pt]*-replies.parquet"))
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
    name="factcheck",
    order=5,
    block=FactcheckParams,
    stages=[
        Stage(
            name="gather",
            module="factcheck.gather",
            per="dataset",
            folder=FLOORS,
            asks_tested_model=False,
            # A corpus is someone else's text, and no data set's rows, so packs leave its file out.
            files=[UserFile(link="corpus-{dataset}", key="factcheck.corpus.{dataset}")],
            settings=_gathering,
            shared_settings=True,
        ),
        Stage(
            name="factcheck",
            module="factcheck.ask",
            inputs=["gather/gathered.parquet"],
            shapes=_shapes,
            takes_imported=True,
            roles=[_MATCHER],
            settings=_checking,
        ),
    ],
    faults=_faults,
    design=_design,
    workloads=_workloads,
    judged=[
        JudgedRate(
            pattern="*/el_recall",
            ask="Does the model point at the same error as the reference?",
            reference="The true error",
            shown="stages.review.shown:of_check",
        )
    ],
)
