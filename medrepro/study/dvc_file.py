"""dvc.yaml, which follows from the protocols that params.yaml has a block for.

Its entries take their lists from params.yaml, so it changes only when a block, a review or `row_remote` comes or goes.
"""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML

from medrepro.calls.prompts import OVERRIDES
from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.pipeline.declaration import Protocol, Stage, Step
from medrepro.study.install import CODE_LINKS, COPIED_COMMAND, OWN_LINKS
from medrepro.study.protocols import protocols_of, running, steps_of
from schemas.params import Params

Entry = dict[str, Any]
COMMAND = "python -m medrepro stage "
_HINT = "command -v medrepro >/dev/null || echo 'Activate the environment that medrepro is installed in.' >&2; "
_NO_ROW_REMOTE = {"row_remote": ""}
_OUR_KEYS = ("foreach", "matrix", "cmd", "deps", "outs", "plots", "metrics")
_NEW = """\
# `medrepro run` writes medrepro's stages into this file, and keeps any that you add.
# `check` turns params.yaml into each stage's settings (artifacts/config), the hashes of the code that it runs
# (artifacts/code), and links to your files (.sources). Outputs that hold rows of a data set go to `row_remote`.
vars:
  - finetune: {} # params.yaml may add to it
stages: {}
"""


def entries(params: Params) -> dict[str, Entry]:
    """Return medrepro's entries under `stages`, by name."""
    named = [p for p in protocols_of(params).values() if p.key in params.model_fields_set or p.steps(params)]
    return {
        "check": _check(),
        "ingest": {"foreach": "${datasets}", "do": _ingest("${key}")},
        **{stage.name: _repeated(protocol, stage, params) for protocol in named for stage in protocol.stages},
        **{p.review_stage.name: _repeated(p, p.review_stage, params) for p in named if params.reviews.get(p.name)},
        **_closing(),
    }


def expanded_entries(params: Params) -> dict[str, Entry]:
    """Return an entry for each stage as DVC names it, in an order that they can run in."""
    ingests = {f"ingest@{name}": _ingest(name) for name in params.datasets}
    return {"check": _check()} | ingests | {step.name: _step(step) for step in steps_of(params)} | _closing()


def _check() -> Entry:
    plain = [paths.CONFIG, paths.ADAPTERS / "_README", paths.SOURCES / "README", paths.STORE.with_name("README")]
    return {
        "cmd": f"{_HINT}{COMMAND}check",
        "deps": _texts(paths.PARAMS, OVERRIDES, *([paths.PIN] if paths.PIN.is_file() else [])),
        "outs": [
            *({str(path): {"cache": False}} for path in plain),
            str(paths.CODE),
            # With `persist`, DVC does not try to delete them, and does not skip the stage for its run cache.
            *({str(path): {"cache": False, "persist": True}} for path in [*CODE_LINKS, OWN_LINKS]),
        ],
    }


def _ingest(dataset: str) -> Entry:
    outs = [_rows(paths.DATA / dataset)]
    return _entry(f"ingest {dataset}", paths.settings("ingest", dataset), [paths.link("data", dataset)], outs)


def _repeated(protocol: Protocol[Any], stage: Stage[Any], params: Params) -> Entry:
    datasets, models = (f"${{{protocol.key}.{name}}}" for name in ("datasets", "models"))
    step = partial(Step, protocol, stage, params)
    if stage.per == "dataset":
        return {"foreach": datasets, "do": _step(step("${item}", ""))}
    if stage.per == "review":
        runs = [each for each in protocol.steps(params) if each.stage is stage]
        names = {each.name.partition("@")[2]: {"dataset": each.dataset, "model": each.model} for each in runs}
        return {"foreach": names, "do": _step(step("${item.dataset}", "${item.model}"))}
    if stage.per == "adapter":
        return {"foreach": "${finetune}", "do": _step(step("${item.dataset}", "${key}"))}
    return {"matrix": {"dataset": datasets, "model": models}} | _step(step("${item.dataset}", "${item.model}"))


def _step(step: Step[Any]) -> Entry:
    stage, inputs = step.stage, [paths.DATA / step.dataset, *(link.place for link in step.links()), *step.inputs]
    if stage.asks_tested_model and not stage.writes_adapter:
        inputs.append(paths.adapter(step.model))  # so that an adapter is trained first
    outs = [_rows(step.output)]
    entry = _entry(" ".join([stage.module, *step.arguments]), step.settings_file, inputs, outs)
    if stage.writes_adapter:
        entry["plots"] = [{str(paths.loss(step.dataset, step.model)): {"x": "step", "y": "loss"}}]
    return entry


def _closing() -> dict[str, Entry]:
    numbers = [paths.METRICS, paths.CURVES]
    shown = [*numbers, paths.COMPARISON, paths.DATA, paths.RUNS]
    score = _entry("score", paths.settings("score"), [paths.RUNS], _texts(*numbers))
    return {
        "score": score | {"metrics": _texts(paths.FOR_DVC)},
        "compare": _entry("compare", paths.settings("compare"), [paths.METRICS], _texts(paths.COMPARISON)),
        "render": _entry("render", paths.settings("render"), shown, _texts(paths.REPORT)),
    }


def _entry(command: str, settings: Path, inputs: list[Path], outs: list[Any]) -> Entry:
    return {"cmd": COMMAND + command, "deps": _texts(settings, paths.fingerprint(settings), *inputs), "outs": outs}


def _rows(output: Path) -> Entry:
    return {str(output): {"remote": "${row_remote}"}}


def _variables(params: Params, present: list[Any]) -> list[Any]:
    """Give `row_remote` a default only while params.yaml lacks it, since DVC refuses a key that is defined twice.

    So if that key comes or goes, `dvc push` fails until the next run, and sends no row to the wrong remote.
    """
    others = [each for each in present if each != _NO_ROW_REMOTE]
    return others if "row_remote" in params.model_fields_set else [*others, dict(_NO_ROW_REMOTE)]


def _texts(*files: Path) -> list[str]:
    return list(map(str, files))


def _is_ours(entry: Any) -> bool:
    command = str(entry.get("do", entry).get("cmd"))
    return COMMAND in command or COPIED_COMMAND in command


def _our_part(entry: Any) -> Entry:
    """Leave out what the user may add to one of our entries, as `dvc freeze` does."""
    return {
        key: _our_part(value) if key == "do" else value for key, value in entry.items() if key in (*_OUR_KEYS, "do")
    }


def outdated(params: Params) -> list[str]:
    """Name the entries that `pipeline_text` would add, change or remove."""
    try:
        text = paths.PIPELINE.read_bytes() if paths.PIPELINE.is_file() else _NEW
        document = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        present, variables = document["stages"], list(document.get("vars", []))
        ours = {name: _our_part(entry) for name, entry in present.items() if _is_ours(entry)}
    except (yaml.YAMLError, LookupError, TypeError, AttributeError) as error:
        raise MedreproError(f"{paths.PIPELINE} is not a YAML file with `stages`. Mend it, or delete it.") from error
    wanted = entries(params)
    if taken := sorted(wanted.keys() & present.keys() - ours.keys()):
        raise MedreproError(f"{paths.PIPELINE}: medrepro needs the name of your stage '{taken[0]}'. Rename yours.")
    names = [name for name in wanted | ours if wanted.get(name) != ours.get(name)]
    return (
        names if (_NO_ROW_REMOTE in variables) != ("row_remote" in params.model_fields_set) else [*names, "row_remote"]
    )


def pipeline_faults(params: Params) -> Iterator[str]:
    """Yield a message if a bare `dvc repro` would leave out a stage, or run it as it is no longer defined."""
    needed = {"check", "ingest", "score", "compare", "render"}
    needed |= {stage.name for protocol in running(params).values() for stage in protocol.stages}
    needed |= {step.stage.name for step in steps_of(params)}
    if paths.PIPELINE.is_file() and (stages := [name for name in outdated(params) if name in needed]):
        yield (
            f"{paths.PIPELINE} is not in line with params.yaml, in {', '.join(stages)}. Run `medrepro run`, which "
            "brings it in line."
        )


def pipeline_text(params: Params) -> str:
    """Return dvc.yaml with our entries as the params need them, and with all that the user added."""
    editor, text, changed = YAML(), io.StringIO(), outdated(params)
    editor.width = 4096
    editor.indent(sequence=4, offset=2)
    document = editor.load(paths.PIPELINE if paths.PIPELINE.is_file() else _NEW)
    present, wanted = document["stages"], entries(params)
    stages = {name: entry if name in changed else present[name] for name, entry in wanted.items()}
    for name in filter(present.__contains__, wanted):
        added = {key: value for key, value in present[name].get("do", present[name]).items() if key not in _OUR_KEYS}
        stages[name].get("do", stages[name]).update(added)
    document["stages"] = stages | {name: entry for name, entry in present.items() if not _is_ours(entry)}
    if "row_remote" in changed:
        document["vars"] = _variables(params, document.get("vars", []))
    editor.dump(document, text)
    return text.getvalue()
