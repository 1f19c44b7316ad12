"""`medrepro diff REV`: the numbers that moved since a git revision, and what changed upstream of each."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from medrepro.cli.diff.causes import Causes, Side
from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.provenance import git
from medrepro.provenance.lock import LOCK, PIPELINE, Lock
from medrepro.provenance.numbers import contrast, differing, name_of, read_numbers, shown
from medrepro.provenance.terminal import print_json, print_lines, some
from medrepro.provenance.workspace import Workspace, open_workspace


def run(*arguments: str) -> None:
    description = "Show which numbers moved since a git revision, and why."
    parser = argparse.ArgumentParser(prog="medrepro diff", description=description)
    parser.add_argument("revision", metavar="REV", help="a commit, branch or tag that holds a dvc.lock")
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    asked = parser.parse_args(arguments)
    with open_workspace() as workspace:
        found = _compare(workspace, asked.revision)
    if asked.json:
        print_json(found)
    else:
        print_lines(_lines(found))


def _compare(workspace: Workspace, revision: str) -> dict[str, Any]:
    if (commit := git.commit_of(revision)) is None:
        if git.commit_of("HEAD") is None:
            raise MedreproError("This study has no git commit to compare with. Commit it, with its dvc.lock, first.")
        raise MedreproError(f"git knows no commit {revision!r}. `git log -- dvc.lock` lists those with a run.")
    lock, pipeline = git.content(commit, LOCK), git.content(commit, PIPELINE)
    if lock is None or pipeline is None:
        raise MedreproError(
            f"{revision!r} has no {LOCK}, so it has no numbers. Commit {LOCK} after each run; `git log -- {LOCK}` "
            "lists the commits that have one."
        )
    fetch = f"Run `dvc fetch --all-commits {paths.METRICS}`, or check that commit out and run `dvc repro`."
    old = _side(workspace, Lock(lock, pipeline, f" at {revision!r}"), f"The numbers of {revision!r}", fetch)
    new = _side(workspace, workspace.lock, "Today's numbers", "Run `dvc pull` or `dvc repro`.")

    causes, numbers = Causes(workspace, commit, old, new), []
    for name in sorted(old.numbers.keys() | new.numbers.keys()):
        before, after = old.numbers.get(name), new.numbers.get(name)
        if before and after and not differing(before, after):
            continue
        change = "moved" if before and after else "appeared" if after else "vanished"
        why = causes.of(name_of(before or new.numbers[name]))
        numbers.append({"id": name, "change": change, "old": before, "new": after, "causes": why})
    return {
        "revision": revision,
        "commit": commit,
        "unchanged": len(old.numbers.keys() | new.numbers.keys()) - len(numbers),
        "numbers": numbers,
        "moved_on": _moved_on(workspace, new),
    }


def _side(workspace: Workspace, lock: Lock, whose: str, remedy: str) -> Side:
    if (score := lock.writer(paths.METRICS)) is None:
        raise MedreproError(f"{whose} are not in {LOCK}: the run had not reached `score`. Finish it with `dvc repro`.")
    if (file := workspace.files.copy_of(lock, str(paths.METRICS))) is None:
        raise MedreproError(f"{whose} are not in the DVC cache. {remedy}")
    return Side(lock, score, read_numbers(file))


def _moved_on(workspace: Workspace, side: Side) -> list[str]:
    """List the paths that differ from today's lock, and so are in none of the numbers yet."""
    stages = [
        *side.lock.upstream(s for run in side.runs for s in side.lock.outputs_in(run.folder).values()),
        side.score,
    ]
    changes = [c for stage in stages for c in workspace.changed_inputs(stage) + workspace.changed_outputs(stage)]
    folders = [
        dep for dep, value in side.score.deps.items() if workspace.gathers(dep) and workspace.files.hash(dep) != value
    ]
    return sorted({*(change.path for change in changes), *folders})


def _lines(found: dict[str, Any]) -> Iterator[str]:
    groups = defaultdict(list)
    for number in found["numbers"]:
        groups[tuple((cause["kind"], cause["what"]) for cause in number["causes"])].append(number)
    for causes, numbers in groups.items():
        for kind, what in causes:
            own = (c for number in numbers for c in number["causes"] if (c["kind"], c["what"]) == (kind, what))
            stages = list(dict.fromkeys(stage for cause in own for stage in cause["stages"]))
            yield f"Cause: {kind}: {what}" + (f" (in {some(stages)})" if stages else "")
        if not causes:
            yield "Cause: not known, as both locks record the same inputs. One may be of an unfinished run."
        width = max(len(number["id"]) for number in numbers)
        for number in numbers:
            old, new = number["old"], number["new"]
            values = contrast(old, new, " -> ") if old and new else shown(old or new)
            yield f"  {number['change']:8}  {number['id']:{width}}  {values}"
        yield ""
    counts = Counter(number["change"] for number in found["numbers"])
    changes = ", ".join(f"{counts[change]:,} {change}" for change in ("moved", "appeared", "vanished"))
    yield f"Numbers since {found['revision']} ({found['commit'][:12]}): {changes}, {found['unchanged']:,} unchanged."
    if found["moved_on"]:
        yield f"The workspace has moved on since the last run, in {some(found['moved_on'])}. Run `dvc repro` first."
