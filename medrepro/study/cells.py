"""A study cut down to some of its models and data sets, with all that those need and nothing more."""

import io
import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import Any

from ruamel.yaml import YAML

from medrepro.errors import MedreproError
from medrepro.study.protocols import models_in_use, parse_params
from schemas.params import Params, unknown


def cut_down(text: str, models: Collection[str], datasets: Collection[str]) -> str:
    """Return a params.yaml that tests only these. An empty list keeps all. The comment at its top stays."""
    whole = parse_params(values := _unshared(YAML(typ="safe").load(text)))
    blocks = {name: block for name, block in whole.blocks.items() if name in values}
    tested = [
        dict.fromkeys(name for b in blocks.values() for name in getattr(b, key)) for key in ("models", "datasets")
    ]
    if faults := [*unknown("--model", models, tested[0]), *unknown("--dataset", datasets, tested[1])]:
        raise MedreproError("\n".join(faults))
    elsewhere = [name for name, dataset in whole.trained_on.items() if not _among([dataset], datasets)]
    models_kept = models or [name for name in tested[0] if name not in elsewhere]
    for name, block in blocks.items():
        lists = {"models": _among(block.models, models_kept), "datasets": _among(block.datasets, datasets)}
        if all(lists.values()):
            values[name] = _without(values[name] | lists, set(block.datasets) - set(lists["datasets"]), name)
        else:
            del values[name]
    kept = [values[name] for name in blocks if name in values]
    still_tested = {name for block in kept for key in ("models", "datasets") for name in block[key]}
    if lost := [name for name in [*models, *datasets] if name not in still_tested]:
        raise MedreproError(f"No protocol of this study tests {lost[0]} together with the others that you named.")
    values["finetune"] = {name: entry for name, entry in values.get("finetune", {}).items() if name in still_tested}
    values = _without(values, _unused(parse_params(values), whole))
    values["downloads"] = {
        folder: entry
        for folder, entry in values.pop("downloads", {}).items()
        if any(PurePosixPath(each).is_relative_to(folder) for each in _texts(values))
    }
    editor, written = YAML(), io.StringIO()
    editor.default_flow_style, editor.width = None, 120
    editor.dump({key: value for key, value in values.items() if value != {}}, written)
    return "".join(re.findall(r"\A(?:#.*\n)*", text)) + written.getvalue()


def _among(names: list[str], wanted: Collection[str]) -> list[str]:
    return [name for name in names if name in wanted or not wanted]


def _unused(params: Params, whole: Params) -> set[str]:
    used = {*models_in_use(params), *params.trained_on.values()}
    used |= {params.bases[name] for name in used if name in params.bases}
    used |= {name for block in params.blocks.values() for name in block.datasets}
    return {*whole.models, *whole.datasets} - used


def _without(value: Any, names: Collection[str], *where: str) -> Any:
    """Drop whatever is about these models and data sets: their entries, keys and roles, and contrasts with them."""
    if isinstance(value, list):
        return [each for each in value if not (isinstance(each, str) and each in names and where[-1] == "approved_for")]
    if not isinstance(value, dict):
        return value

    def is_about_one(key: str, inner: Any) -> bool:
        if where == ("contrasts",):
            return any(each in names for each in _texts(inner))
        if len(where) == 1 and where[0] not in ("models", "datasets", "finetune"):  # a block's own keys
            return isinstance(inner, str) and inner in names
        return bool(where) and key in names and (len(where), where[0]) not in ((2, "models"), (2, "datasets"))

    return {key: _without(inner, names, *where, key) for key, inner in value.items() if not is_about_one(key, inner)}


def _unshared(value: Any) -> Any:
    """Copy what YAML's aliases share, so that each entry is written out whole."""
    if isinstance(value, dict):
        return {key: _unshared(inner) for key, inner in value.items()}
    return list(map(_unshared, value)) if isinstance(value, list) else value


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
    elif isinstance(value, str):
        yield value
