"""Whether a study's results are those of its present params, data, prompts and code. None of its own code is run."""

from collections.abc import Callable, Iterator
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.pipeline.last_report import whereabouts
from medrepro.provenance.lock import LOCK, PIPELINE, LockedStage, inside
from medrepro.provenance.terminal import some
from medrepro.provenance.workspace import Change, Workspace, open_workspace
from medrepro.study.dvc_file import COMMAND
from medrepro.study.install import COPIED_COMMAND

_STATES = {"changed": f"differs from {LOCK}", "missing": "is missing", "extra": f"is not in {LOCK}"}


def require_current(*, with_report: bool) -> None:
    """Raise unless the numbers, and perhaps the report, are up to date. Stages that the user added do not count."""

    def counts(name: str, command: str) -> bool:
        return (COMMAND in command or COPIED_COMMAND in command) and (with_report or name not in ("compare", "render"))

    with open_workspace(reread=True) as workspace:
        stages, unrun = defined_stages(workspace, counts)
        # What `check` wrote counts as it would write it now, among the inputs of the others.
        damaged = damaged_outputs(workspace, [stage for stage in stages if stage.name != "check"])
        stale = list(changed_inputs(workspace, stages, list(damaged), sources_needed=False))
    if faults := [*stale, *unrun, *damaged.values()]:
        raise MedreproError(
            f"The study has moved on, or has not finished with today's params.yaml: {some(faults, 1)}. "
            f"Run `medrepro run`, or `dvc pull` if it ran elsewhere. {whereabouts()}".rstrip()
        )


def defined_stages(
    workspace: Workspace, counts: Callable[[str, str], bool] = lambda *_: True
) -> tuple[list[LockedStage], list[str]]:
    """Return the lock's entries for the stages that are defined now and count, and the faults of definition."""
    stages, faults = [], []
    for defined in workspace.files.repo.index.stages:
        name = getattr(defined, "name", None)  # a file of the user's own, from `dvc add`, has none
        if not name or not counts(name, str(defined.cmd)):
            continue
        if (stage := workspace.lock.stages.get(name)) is None:
            faults.append(f"{name}: has never run")
            continue
        stages.append(stage)
        deps, outs = ({entry.def_path for entry in side} for side in (defined.deps, defined.outs))
        if (defined.cmd, deps, outs) != (stage.command, set(stage.deps), set(stage.outs)):
            faults.append(f"{name}: its entry in {PIPELINE} changed")
    return stages, faults


def damaged_outputs(workspace: Workspace, stages: list[LockedStage]) -> dict[str, str]:
    """Map each output that is not as dvc.lock has it to a message."""
    found = {}
    for stage in stages:
        # DVC keeps no copy of the settings and links, so a clone lacks them. The stages' inputs cover them.
        if stage is workspace.lock.writer(paths.CONFIG) and not paths.CONFIG.exists():
            continue
        for change in workspace.changed_outputs(stage):
            found[change.path] = f"{change.path} {_STATES[change.state]} (stage {stage.name})"
            if change.path == str(paths.CONFIG):  # which has no listing, but its files are the inputs of others
                given = {dep: v for other in stages for dep, v in other.deps.items() if inside(dep, paths.CONFIG)}
                now = workspace.files.listing(change.path)
                if named := sorted(Path(file).name for file, value in given.items() if now.get(file) != value):
                    found[change.path] += f", in {some(named)}"
    return found


def changed_inputs(
    workspace: Workspace, stages: list[LockedStage], reported: list[str], *, sources_needed: bool = True
) -> Iterator[str]:
    """Yield a message for each stale stage. Reading a file that is already `reported` makes no stage stale.

    Nor, unless `sources_needed`, does a data set or a model that is not on this machine, as in a clone.
    """

    def explained(path: str) -> bool:
        return any(inside(path, file) or inside(file, path) for file in reported)

    def matters(change: Change) -> bool:
        if change.state == "missing" and inside(change.path, paths.SOURCES):
            return sources_needed
        return change.kind != "artifact" or not explained(change.path)

    for stage in stages:
        changes = filter(matters, workspace.changed_inputs(stage))
        changed = [f"{change.path} ({change.kind})" for change in dict.fromkeys(changes)]
        folders = [path for path in stage.deps if workspace.gathers(path) and not explained(path)]
        folders = [path for path in folders if not inside(path, paths.ADAPTERS)]  # stand-ins, which a clone lacks
        changed += [path for path in folders if workspace.files.hash(path) != stage.deps[path]]
        if changed:
            yield f"{stage.name}: {some(changed)} changed since it ran"
