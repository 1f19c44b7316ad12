"""A study's params and models as they travel: with nothing that names a machine, and no consent."""

import codecs
import hashlib
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from medrepro.engines.entry import VARIANT_KEYS, Model, ModelEntry
from medrepro.engines.pins import local_folder
from medrepro.errors import MedreproError
from medrepro.files.config import problems
from medrepro.files.hashing import digest, file_digest
from medrepro.files.resources import files_in, resource
from medrepro.study.authors import authors_faults, authors_prompts
from medrepro.study.protocols import parse_params
from medrepro.study.settings import wanted_links
from schemas.authors import PublishedBlock
from schemas.data import Source
from schemas.pack import Pin
from schemas.params import Params, cross_faults, unknown
from stages.compare.own_figures import own_figures

_NO_SERVER = "http://server.invalid"  # a served model's entry must have an address


def packed_params(params: Params) -> bytes:
    """Write the params with their defaults, which a later version may change. A path keeps only its last part."""
    values = params.model_dump(mode="json", exclude={"datasets": {"__all__": {"accept"}}, "downloads": True})
    if params.compare.published:
        values["compare"]["published"] = [figure.model_dump() for figure in own_figures(params)]
    if faults := list(authors_faults(params)):
        raise MedreproError("\n".join(faults))
    for key, prompts in authors_prompts(params).items():
        values[key]["as_published"] = prompts.model_dump()
    values["models"] = {
        name: _packed_entry(entry) for name, entry in params.models.items() if name not in params.finetune
    }
    keys = {link.key for link in wanted_links(params) if link.target}
    return f"{json.dumps(_shortened(values, keys), indent=2, ensure_ascii=False)}\n".encode()


def _packed_entry(entry: ModelEntry) -> dict[str, Any]:
    if entry.like:
        return entry.model_dump(include=set(VARIANT_KEYS))
    values = entry.model_dump(exclude_defaults=True, exclude={"api_key_env", "ray_address", "approved_for"})
    folders = {"id": local_folder(entry), "adapter": Path(entry.adapter).expanduser() if entry.adapter else None}
    values |= {key: folder.resolve().name for key, folder in folders.items() if folder}
    if entry.replies:
        values["replies"] = {dataset: Path(path).name for dataset, path in entry.replies.items()}
    return values | ({"base_url": _NO_SERVER} if entry.base_url else {})


def _shortened(value: Any, keys: Collection[str], *where: str) -> Any:
    if isinstance(value, dict):
        return {name: _shortened(inner, keys, *where, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_shortened(inner, keys, *where) for inner in value]
    # An engine's own options are free in form, and may hold a path under any key.
    if isinstance(value, str) and (".".join(where) in keys or (where[0] == "models" and value.startswith(("/", "~")))):
        return Path(value).name or "."
    return value


def unpacked_params(text: bytes) -> Params:
    try:
        params = parse_params(json.loads(text))
    except ValidationError as error:
        faults = problems(error)
    else:
        sources = [entry.source for entry in params.datasets.values()]
        files = [f"compare.published names the file {file.name}" for file in params.compare.files]
        published = {
            key: block.as_published for key, block in params.blocks.items() if isinstance(block, PublishedBlock)
        }
        files += [f"{key}.as_published names a folder" for key, value in published.items() if isinstance(value, str)]
        if not (faults := [*cross_faults(params), *unknown("source", sources, Source.names()), *files]):
            faults = list(authors_faults(params))
        if not faults:
            return params
    raise MedreproError(f"The pack's params do not fit this medrepro ({faults[0]}). Upgrade it, if the pack is newer.")


def pins(models: Mapping[str, Model]) -> dict[str, Pin]:
    folders = dict.fromkeys(path for model in models.values() for path in (model.folder, model.adapter) if path)
    labels: dict[str | None, str] = {path: f"local-{number}" for number, path in enumerate(folders, start=1)}
    return {
        name: Pin(revision=m.revision, pinned=m.pinned, folder=labels.get(m.folder), adapter=labels.get(m.adapter))
        for name, m in models.items()
    }


def pinned_models(params: Params, known: Mapping[str, Pin]) -> dict[str, Model]:
    def pin(name: str) -> dict[str, Any]:
        """Return a model's pins. An adapter that the study trains keeps its place among the artifacts."""
        return known[name].model_dump(exclude={"adapter"} if name in params.finetune else None) if name in known else {}

    return {
        name: Model.model_validate(entry.model_dump() | {"name": name} | pin(name))
        for name, entry in params.models.items()
    }


def text_digest(file: Path) -> str:
    """Hash a text file without what an editor or git may change unasked: a BOM, CRLF line ends and final newlines."""
    text = file.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return hashlib.sha256(text.rstrip(b"\n")).hexdigest()


def salt_of(params: bytes, numbers: Path, contents: Mapping[str, Path]) -> str:
    """Hash a pack's params, its numbers and these members in clear. Version 0.1.0 gave no `contents`."""
    hashes = ([name, file_digest(contents[name])] for name in sorted(contents))
    return digest(params.decode(), file_digest(numbers), *hashes)


def code_digest() -> str:
    """Hash the installed code and prompts, as far as they can shape a request."""
    names = (name for package in ("medrepro", "schemas", "stages") for name in files_in(package))
    return digest({name: file_digest(resource(name)) for name in names})
