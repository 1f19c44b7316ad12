"""Where credentialed rows may go: not to a shared remote, an unapproved model, or git."""

import shutil
import subprocess
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from medrepro.pipeline import paths
from medrepro.pipeline.links import Link
from medrepro.study.protocols import PROTOCOLS, readers
from schemas.data import Source
from schemas.params import Params, unknown


def credentialed(params: Params) -> list[str]:
    known = {name: entry for name, entry in params.datasets.items() if entry.source in Source.names()}
    return [name for name, entry in known.items() if entry.terms.access == "credentialed"]


def approved(params: Params, dataset: str) -> list[str]:
    return [
        name for name, entry in params.models.items() if dataset in entry.approved_for or not entry.leaves_this_machine
    ]


def _heirs(params: Params) -> Iterator[tuple[str, str]]:
    """An adapter may repeat its training data, so the models that are sent its replies count as readers of that."""
    for protocol, study in ((name, study) for name, study in params.protocols.items() if name in PROTOCOLS):
        for adapter, dataset in product([name for name in study.models if name in params.finetune], study.datasets):
            # Neither the other tested models nor a reference see its replies.
            alone = study.model_copy(update={"models": [adapter], "reference": None})
            sent = PROTOCOLS[protocol].readers(params.model_copy(update={protocol: alone}), dataset)
            yield from ((params.trained_on[adapter], name) for name in sent)


def gate_faults(params: Params, links: list[Link]) -> Iterator[str]:
    restricted = credentialed(params)
    if restricted and not params.row_remote.strip():
        yield (
            f"row_remote: is empty, so `dvc push` would send the credentialed rows of {', '.join(restricted)} to the "
            "default remote. Name a remote that only you can read: `row_remote: private`. It need not exist until "
            "you push."
        )
    for name, model in params.models.items():
        yield from unknown(f"models.{name}.approved_for", model.approved_for, params.datasets)
    for dataset, name in dict.fromkeys([*readers(params), *_heirs(params)]):
        if name in params.models and dataset in restricted and name not in approved(params, dataset):
            what = "the credentialed rows" if (dataset, name) in readers(params) else "replies learnt from the rows"
            if adapter := params.finetune.get(name):  # it runs as its base's entry says
                what = f"the adapter {name}, trained on the rows" if adapter.dataset == dataset else what
                name = adapter.base
            yield (
                f"models.{name}: it runs on a server or cluster, and would be sent {what} of {dataset}. "
                f"If that data's terms allow this, add `approved_for: [{dataset}]`. Or else run it in process."
            )
    heirs = [name for name, dataset in params.trained_on.items() if dataset in restricted]
    sheets = {paths.link("labels", *run) for run in product(params.stagewise.datasets, heirs)}  # with their traces
    for link in links:
        if link.target and (link.rows_of in restricted or link.place in sheets) and _git_would_add(link.target):
            yield (
                f"{link.key}: {link.target} holds credentialed rows, and `git add` would take them. Move it out of the "
                "repository, or list it in .gitignore."
            )


def _git_would_add(path: Path) -> bool:
    """Outside the repository, or with none, git fails and lists nothing."""
    if not shutil.which("git"):
        return False
    command = ["git", "--literal-pathspecs", "ls-files", "--cached", "--others", "--exclude-standard", "--"]
    return bool(subprocess.run([*command, path.resolve()], capture_output=True).stdout)
