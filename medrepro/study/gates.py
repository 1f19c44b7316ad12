"""Where credentialed rows may go: not to a shared remote, an unapproved model, or git."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.pipeline.links import Link
from medrepro.study.protocols import steps_of
from schemas.data import Source
from schemas.params import Params, unknown


def credentialed(params: Params) -> list[str]:
    known = {name: entry for name, entry in params.datasets.items() if entry.source in Source.names()}
    return [name for name, entry in known.items() if entry.terms.access == "credentialed"]


def approved(params: Params, dataset: str) -> list[str]:
    return [
        name for name, entry in params.models.items() if dataset in entry.approved_for or not entry.leaves_this_machine
    ]


def _readers(params: Params) -> dict[tuple[str, str], str]:
    """Map each data set and model to what of that data set the model is sent."""
    steps = steps_of(params)
    # An adapter may repeat its training data, so the models that are sent its replies count as readers of that.
    of_adapters = (step for step in steps if step.model in params.finetune and step.stage.per == "model")
    learnt = [(params.trained_on[step.model], name) for step in of_adapters for name in step.readers]
    rows = [(step.dataset, name) for step in steps for name in step.readers]
    return dict.fromkeys(learnt, "replies learnt from the rows") | dict.fromkeys(rows, "the credentialed rows")


def remote_faults(params: Params) -> Iterator[str]:
    if (restricted := credentialed(params)) and not params.row_remote.strip():
        yield (
            f"row_remote: is empty, so `dvc push` would send the credentialed rows of {', '.join(restricted)} to the "
            "default remote. Name a remote that only you can read: `row_remote: private`. It need not exist until "
            "you push."
        )


def gate_faults(params: Params, links: list[Link]) -> Iterator[str]:
    restricted = credentialed(params)
    yield from remote_faults(params)
    for name, model in params.models.items():
        yield from unknown(f"models.{name}.approved_for", model.approved_for, params.datasets)
    for (dataset, name), what in _readers(params).items():
        if name in params.models and dataset in restricted and name not in approved(params, dataset):
            if adapter := params.finetune.get(name):  # it runs as its base's entry says
                what = f"the adapter {name}, trained on the rows" if adapter.dataset == dataset else what
                name = adapter.base
            yield (
                f"models.{name}: it runs on a server or cluster, and would be sent {what} of {dataset}. "
                f"If that data's terms allow this, add `approved_for: [{dataset}]`. Or else run it in process."
            )
    for link in links:
        quoted = {link.rows_of, params.trained_on.get(link.replies_of or "")}
        if link.target and quoted & {*restricted} and _git_would_add(link.target):
            yield (
                f"{link.key}: {link.target} holds credentialed rows, and `git add` would take them. Move it out of the "
                "repository, or list it in .gitignore."
            )


def _git_would_add(path: Path) -> bool:
    """Tell whether git tracks or would add a path. Outside a repository, git fails and lists nothing."""
    if not shutil.which("git"):
        return False
    command = ["git", "--literal-pathspecs", "ls-files", "--cached", "--others", "--exclude-standard", "--"]
    return bool(subprocess.run([*command, path.resolve()], capture_output=True).stdout)


def keep_from_git(file: Path) -> None:
    """Have git ignore a file that is about to be written, through a .gitignore beside it, if it does not already."""
    file.parent.mkdir(parents=True, exist_ok=True)
    command = ["git", "-C", str(file.parent), "check-ignore", "--quiet", "--", f"./{file.name}"]

    def exposed() -> bool:
        return bool(shutil.which("git")) and subprocess.run(command, capture_output=True).returncode == 1

    if exposed():
        pattern = re.sub(r"([][*?\\ ])", r"\\\1", file.name)
        with file.with_name(".gitignore").open("a", encoding="utf-8") as ignored:
            ignored.write(f"\n/{pattern}\n/{pattern}.partial\n")
    if exposed():
        raise MedreproError(f"git tracks {file}, and would commit the private rows in it. Name another file.")
