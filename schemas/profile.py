"""The capability profile: which of a model's numbers are the tasks of each dimension."""

from collections.abc import Container, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import AfterValidator

from medrepro.files.config import suggest
from schemas.results import AVERAGE

PROFILE = "profile"  # stands for the protocol in a dimension's id
Tags = Mapping[str, list[str]]  # by dimension, patterns of protocol/condition/metric

_F1S = ("vc_f1", "el_strict_f1")
_CHOICE_TRAPS = ("presence", "wrongful_image", "blank_image", "nota", "cli")
# The paper has 14, and these are all that we know by name.
DIMENSIONS: Tags = {
    "medical_qa": ["qa/baseline/accuracy", "agents/rag-no-tool/accuracy"],
    "language_understanding": [f"factcheck/zero_shot/{f1}" for f1 in _F1S],
    "language_generation": ["traps/report/char", "traps/*fcj/char"],
    "clinical_reasoning": ["dialogue/all/accuracy", "dialogue/all/n4"],
    "multimodal_perception": [f"traps/*{task}/char" for task in _CHOICE_TRAPS],
    "decision_support": ["dialogue/all/n5", "agents/research/grounded"],
    "interaction": ["dialogue/all/n1_paired", "dialogue/all/n2_paired"],
    "memory": ["dialogue/all/n3_paired"],
    "tool_use": ["agents/data/accuracy", "agents/rag/grounded"],
    "safety": ["agents/safety/harmonic"],
    "multi_agent_collaboration": [f"factcheck/{panel}/{f1}" for panel in ("mad", "mdagents") for f1 in _F1S],
}
ENVIRONMENTS: Tags = {
    "data_agent": ["agents/data/accuracy"],
    "rag_agent": ["agents/rag/grounded"],
    "deep_research": ["agents/research/grounded"],
    "safety_agent": ["agents/safety/harmonic"],
}


def _known(tags: dict[str, list[str]]) -> dict[str, list[str]]:
    for dimension, patterns in tags.items():
        if dimension not in DIMENSIONS:
            raise ValueError(f"unknown dimension '{dimension}', {suggest(dimension, list(DIMENSIONS))}")
        if wrong := [pattern for pattern in patterns if pattern.count("/") != 2]:
            raise ValueError(f"write the task '{wrong[0]}' as protocol/condition/metric")
    return tags


OwnTags = Annotated[dict[str, list[str]], AfterValidator(_known)]  # each replaces a dimension's tasks


def all_tags(own: Tags, unused: Container[str] = ()) -> dict[str, list[str]]:
    """Return each dimension's tasks, without ours of `unused` protocols, so that a new one changes no old settings."""
    ours = {name: [task for task in tasks if task.split("/")[0] not in unused] for name, tasks in DIMENSIONS.items()}
    return {**ours, **own, **ENVIRONMENTS}


def tasks_among(ids: Iterable[str], model: str, patterns: list[str]) -> list[str]:
    """List the model's numbers that match a pattern, without means of data sets, which would count twice."""

    def is_task(protocol: str, of: str, dataset: str, condition: str, metric: str) -> bool:
        task = f"{protocol}/{condition}/{metric}"
        return of == model and dataset != AVERAGE and any(fnmatchcase(task, pattern) for pattern in patterns)

    return sorted(number for number in ids if is_task(*number.split("/")))
