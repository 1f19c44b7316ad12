"""Fact-checking, for `check` and `plan`. stages/check/protocols.py says what each function gives."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from medrepro.engines.entry import Model
from medrepro.engines.needs import NO_SCHEMAS
from medrepro.engines.pins import same_weights
from medrepro.files.config import Config
from medrepro.pipeline import paths
from medrepro.pipeline.links import Link, call_settings, model_links, users_path
from medrepro.pipeline.workload import Workload, measure
from schemas.factcheck import POOL, FactcheckDesign, FactcheckSettings, GatherSettings
from schemas.params import Params, unknown
from schemas.protocol import JudgeSettings
from schemas.results import FLOORS
from stages.factcheck import ask, gather

_REPLY_TOKENS, _JUDGE_TOKENS = 300, 10  # guesses, for a stage with no reply to measure


def faults(params: Params) -> Iterator[str]:
    study = params.factcheck
    yield from unknown("factcheck.corpus", study.corpus, study.datasets)
    yield from unknown("factcheck.judge", [study.judge], params.models)
    if study.corpus and "rag" not in study.strategies:
        yield "factcheck.corpus: only rag reads it, which is not among factcheck.strategies"
    pooled = "medprompt" in study.strategies or ("rag" in study.strategies and set(study.datasets) - set(study.corpus))
    if study.pool_split == study.split and pooled:
        yield "factcheck.pool_split: is the tested split, from which no example or passage may come"
    if (study.matcher == "judge") != bool(study.judge):
        yield "factcheck.judge: goes with `matcher: judge`; set both, or neither"
    if judge := params.models.get(study.judge or ""):
        if judge.engine == "nli":
            yield f"factcheck.judge: '{study.judge}' is an NLI model, which cannot compare two places in a text"
        elif study.structured and not judge.follows_schemas:
            yield f"factcheck.structured: {study.judge}: {NO_SCHEMAS}"


def links(params: Params) -> list[Link]:
    """A corpus is someone else's text, and no data set's rows, so packs leave its file out."""
    study = params.factcheck
    corpora = [
        Link(paths.link("corpus", name), f"factcheck.corpus.{name}", users_path(study.corpus.get(name)), False)
        for name in study.datasets
    ]
    return [*model_links(params, study.judge, "matcher"), *corpora]


def readers(params: Params, dataset: str) -> list[str]:
    study = params.factcheck
    return [*study.models, *([study.judge] if study.judge and study.models else [])]


def settings(params: Params, models: Mapping[str, Model]) -> dict[Path, Config]:
    study, judge = params.factcheck, None
    found: dict[Path, Config] = {
        paths.settings("gather"): GatherSettings(
            **study.model_dump(include={"split", "limit", "pool_split", "matcher"}),
            seed=params.seed,
            pool_limit=study.pool_limit if "medprompt" in study.strategies else 0,
            passages=study.passages if "rag" in study.strategies else 0,
        )
    }
    if study.judge and study.models:
        judge = JudgeSettings(**call_settings(params, models[study.judge], "matcher"), judging=study.judging)
    for name in study.models:
        found[paths.settings("factcheck", name)] = FactcheckSettings(
            **call_settings(params, models[name], "model", name),
            structured=study.structured,
            steps=study.steps,
            matcher=study.matcher,
            judge=judge,
        )
    return found


def upcoming(params: Params) -> dict[str, list[str]]:
    study = params.factcheck
    return {"factcheck": [study.judge]} if study.judge and study.models else {}


def evidence(params: Params) -> list[Path]:
    makers = [(FLOORS, "gather"), *((model, "factcheck") for model in params.factcheck.models)]
    return [paths.factcheck(dataset, *maker) for dataset in params.factcheck.datasets for maker in makers]


def design(params: Params, models: Mapping[str, Model]) -> Config:
    study = params.factcheck
    return FactcheckDesign(
        **study.model_dump(include=set(FactcheckDesign.model_fields)),
        steps=study.steps,
        sources={name: params.datasets[name].source for name in study.datasets},
        own_judge=[name for name in study.models if study.judge and same_weights(models[name], models[study.judge])],
        own_corpus=list(study.corpus),
        emulated=[n for n in study.models if "budget_forcing" in study.strategies and not models[n].continues_replies],
    )


def workloads(params: Params, dataset: str, unseen: Mapping[str, int] | None) -> list[Workload]:
    """At most: every debate and panel runs its longest course, and every flagged text goes to the judge."""
    study, found = params.factcheck, []
    if unseen is None:
        gather.run(dataset)
    for model in study.models:
        asking = FactcheckSettings.read(paths.settings("factcheck", model))
        stage, folder = f"factcheck@{dataset}-{model}", paths.factcheck(dataset, model, "factcheck")
        if unseen is None:
            checks, _ = ask.checked(dataset, asking, folder)
            waiting = [name for (_, name), check in checks.items() if check.verdict is None]
            verdicts = sum(bool(c.item.span) and c.hit is None for (_, name), c in checks.items() if name != POOL)
        else:
            pool = unseen.get(study.pool_split, 0) * ("medprompt" in study.strategies)
            waiting = [*study.conditions] * study.tested(unseen)
            waiting, verdicts = waiting + [POOL] * min(pool, study.pool_limit or pool), len(waiting)
        calls = sum(ask.most_calls(name, asking) for name in waiting)
        tokens = min(_REPLY_TOKENS, study.reasoning_tokens + study.answer_tokens)
        found.append(measure(stage, asking, calls, tokens, folder, "[pt]*-replies.parquet"))
        if asking.judge:
            found.append(measure(stage, asking.judge, verdicts, _JUDGE_TOKENS, folder, "judge-replies.parquet"))
    return found
