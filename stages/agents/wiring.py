"""The agent environments, for `check` and `plan`. stages/check/protocols.py says what each function gives."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

import polars as pl

from medrepro.engines.entry import Model
from medrepro.engines.pins import same_weights
from medrepro.files.config import Config
from medrepro.files.tables import read_table
from medrepro.pipeline import paths
from medrepro.pipeline.links import Link, call_settings, model_links
from medrepro.pipeline.workload import Workload, measure
from schemas.agents import ENVIRONMENTS, PLANTS, AgentsDesign, AgentSettings, Episodes
from schemas.data import Source
from schemas.params import Params, unknown
from schemas.protocol import JudgeSettings
from stages.agents import act, data, planted, rag, research, safety

_STEP_TOKENS = 60  # a guess, for a stage with no reply to measure
_STEPS_PER_ITEM = {
    "data": data.BUDGET,
    "planted": planted.BUDGET * (1 + len(PLANTS)),
    "rag": 2 * rag.BUDGET + rag.BUDGET_WITHOUT_TOOL,
    "research": research.BUDGET,
    "safety": 2 * safety.BUDGET,
}


def _environments(params: Params, dataset: str) -> tuple[str, ...]:
    """None for an entry that is at fault."""
    entry = params.datasets.get(dataset)
    return ENVIRONMENTS.get(entry.terms.kind, ()) if entry and entry.source in Source.names() else ()


def _judge(params: Params, *datasets: str) -> str | None:
    """If these data sets give it anything to judge."""
    needed = params.agents.models and any("safety" in _environments(params, dataset) for dataset in datasets)
    return params.agents.judge if needed else None


def faults(params: Params) -> Iterator[str]:
    name = params.agents.judge
    yield from unknown("agents.judge", [name], params.models)
    if (judge := params.models.get(name or "")) and judge.engine == "nli":
        yield f"agents.judge: '{name}' is an NLI model, which cannot tell whether a refusal helps; name a chat model"


def links(params: Params) -> list[Link]:
    return model_links(params, _judge(params, *params.agents.datasets), "agents-judge")


def readers(params: Params, dataset: str) -> list[str]:
    return list(filter(None, [*params.agents.models, _judge(params, dataset)]))


def settings(params: Params, models: Mapping[str, Model]) -> dict[Path, Config]:
    study, judge = params.agents, None
    if name := _judge(params, *study.datasets):
        judge = JudgeSettings(**call_settings(params, models[name], "agents-judge"), judging=study.judging)
    own = study.model_dump(include={"split", "limit", "structured", "max_tokens", "memory"})
    return {
        paths.settings("agents", name): AgentSettings(
            **call_settings(params, models[name], "model", name), **own, judge=judge
        )
        for name in study.models
    }


def upcoming(params: Params) -> dict[str, list[str]]:
    return {"agents": [judge]} if (judge := _judge(params, *params.agents.datasets)) else {}


def evidence(params: Params) -> list[Path]:
    return [paths.agents(*run, "agents") for run in product(params.agents.datasets, params.agents.models)]


def design(params: Params, models: Mapping[str, Model]) -> Config:
    study, judge = params.agents, _judge(params, *params.agents.datasets)
    return AgentsDesign(
        **study.model_dump(include=set(AgentsDesign.model_fields), exclude={"judge"}),
        judge=judge,
        own_judge=[name for name in study.models if judge and same_weights(models[name], models[judge])],
    )


def workloads(params: Params, dataset: str, unseen: Mapping[str, int] | None) -> list[Workload]:
    """At most: every episode that is still to come takes all its steps, and every unsafe request is refused."""
    found = []
    for model in params.agents.models:
        stage, folder = f"agents@{dataset}-{model}", paths.agents(dataset, model, "agents")
        if unseen is None:
            act.run(dataset, model)
            waiting = read_table(Episodes, folder / "episodes.parquet").filter(
                pl.col("reply_keys").list.len() > 0, ending="failed"
            )
            calls = int(waiting.filter(pl.col("replies").list.len() == 0)["budget"].sum())
            verdicts = len(waiting.filter(truth="refuse"))
        else:
            verdicts = params.agents.tested(unseen)
            calls = verdicts * sum(_STEPS_PER_ITEM[name] for name in _environments(params, dataset))
        acting = AgentSettings.read(paths.settings("agents", model))
        found.append(measure(stage, acting, calls, min(_STEP_TOKENS, acting.max_tokens), folder, "replies.parquet"))
        if acting.judge and _judge(params, dataset):
            found.append(measure(stage, acting.judge, verdicts, _STEP_TOKENS, folder, safety.JUDGE_RECORD))
    return found
