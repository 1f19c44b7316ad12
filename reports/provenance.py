"""Where the numbers came from: in words for the methods, and as data for the page's audit panel."""

import json
import math
from collections.abc import Collection, Iterable, Mapping
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from medrepro.engines.entry import Model, Sampling
from reports.claims import listed
from reports.imported import files_of
from reports.numbers import Number
from schemas.data import Manifest
from schemas.profile import Tags, tasks_among
from schemas.report import Design, RenderSettings, Scope

if TYPE_CHECKING:  # a report depends only on the protocols that it shows
    from schemas.detection import SamplingParams
    from schemas.finetune import FinetuneDesign
    from schemas.stagewise import StagewiseDesign

_ACCESS = {"open": "", "terms": ", whose terms we accepted", "credentialed": ", and needs credentials"}


_SETTINGS = {"temperature": "temperature", "top_p": "top-p", "seed": "seed"}


def _sent_to_none(field: str, models: Iterable[Model]) -> bool:
    return all(unsent := [field in model.fields_not_sent for model in models if not model.is_imported]) and bool(unsent)


def sampled(sampling: "Sampling | SamplingParams", *models: Model) -> str:
    """State the settings, but none that none of these models was sent. `sent_otherwise` names the exceptions."""
    values = {"temperature": sampling.temperature, "top_p": sampling.top_p}
    stated = [
        f"the server's own {_SETTINGS[field]}" if _sent_to_none(field, models) else f"{_SETTINGS[field]} {value:g}"
        for field, value in values.items()
    ]
    return ", ".join([*stated, f"at most {sampling.max_tokens} tokens"])


def greedily(names: Iterable[str], models: Mapping[str, Model]) -> str:
    return (
        "at the server's own temperature"
        if _sent_to_none("temperature", map(models.__getitem__, names))
        else "greedily"
    )


def sent_otherwise(models: Iterable[Model]) -> str:
    """Say how the requests to these models' servers departed from the settings that the methods state."""
    sentences = []
    for model in models:
        dialect, extra, changes = model.dialect, model.extra_body, []
        if unsent := [word for field, word in _SETTINGS.items() if field in model.fields_not_sent]:
            changes.append(f"no {' or '.join(unsent)}, which left that to its server")
        if dialect.highest_temperature < math.inf:
            changes.append(f"a temperature of at most {dialect.highest_temperature:g}")
        if "max_tokens" in model.fields_not_sent or "max_completion_tokens" in extra:
            changes.append("none of the study's token limits")
        elif model.room_for_thought:
            changes.append(f"{model.room_for_thought:,} more tokens in each limit, for its thought")
        if added := {name: value for name, value in extra.items() if value is not None}:
            changes.append(f"the further fields {json.dumps(added, ensure_ascii=False)}")
        if dialect.image_bytes and model.sees_images:
            changes.append(f"any image above {dialect.image_bytes // 10**6} MB as a JPEG that fits")
        sentences += [f"{model.name} was sent {'; '.join(changes)}."] if changes else []
    return " ".join(sentences)


def judged_by(name: str, models: Mapping[str, Model], judging: Sampling) -> str:
    if panel := models[name].panel:
        return f"the majority of {listed(judged_by(member.name, models, judging) for member in panel)}"
    return (
        f"{name}, an NLI model that sees no image"
        if models[name].is_nli
        else f"{name} ({sampled(judging, models[name])})"
    )


def judge_caption(judge: Model) -> str:
    return f"Judge: {judge.name} ({judge.id})."


def reference_and_judge(design: "StagewiseDesign | FinetuneDesign") -> dict[str, str | None]:
    return {"Reference model": design.reference, "Judge model": design.judge}


def shown_no_images(names: Iterable[str], models: Mapping[str, Model]) -> list[str]:
    blind = [name for name in names if not models[name].sees_images]
    return [f"{listed(blind)} {'were' if blind[1:] else 'was'} shown no images."] if blind else []


def tested(design: Design) -> str:
    sample = f"a seeded sample of at most {design.limit} items of " if design.limit else ""
    return f"{sample}the {design.split} split of {listed(design.datasets)}"


def _pins(model: Model, digits: int) -> str:
    hashes = {"commit": model.revision, "weights sha256": model.sha256}
    pins = [f"{kind} {pin[:digits]}" for kind, pin in hashes.items() if pin]
    pins += [f"version {model.version}"] if model.version else []
    pins += [f"a local {kind}, hashed in its replies" for kind in ("folder", "adapter") if getattr(model, kind)]
    return ", ".join(pins if model.pinned else [*pins, "not pinned"])


def variation(model: Model) -> str:
    """Say how a variant is asked otherwise than its protocol says."""
    own = model.decoding.model_dump(exclude_none=True) if model.decoding else {}
    changes = [f"the prompts in {model.prompts}"] if model.prompts else []
    changes += [f"{name} {value:g} in every call" for name, value in own.items()]
    return f"asked with {listed(changes)}, whatever is said of the other models" if changes else ""


def _model(model: Model, digits: int = 64) -> str:
    if model.is_imported:
        return f"{model.id}; imported from {files_of(model, digits)}"
    how = ", ".join(
        filter(None, [model.engine, model.server and f"server {model.server}", model.precision, model.quantization])
    )
    return "; ".join(filter(None, [model.id, how, _pins(model, digits), variation(model)]))


def _source(manifest: Manifest) -> str:
    terms = manifest.terms
    pin = "from a local copy" if manifest.local else terms.revision and f"revision {terms.revision}"
    return f"{terms.title}, {pin or ('pinned by checksums' if terms.checksums else 'part of medrepro')}"


def data_methods(manifest: Manifest) -> str:
    terms, items = manifest.terms, listed(f"{count:,} {split}" for split, count in manifest.items.items())
    cited = f" Source: {terms.citation.rstrip('.')}." if terms.citation else ""
    return (
        f"The data set {manifest.dataset} ({_source(manifest)}; content hash {manifest.content_hash[:12]}) has the "
        f'licence "{terms.licence}"{_ACCESS[terms.access]}.{cited} Of its {manifest.source_rows:,} rows, '
        f"{manifest.rejects:,} were rejected and {manifest.unsampled:,} lay outside the sample, leaving {items} items."
    )


def model_methods(settings: RenderSettings) -> str:
    if not settings.models:
        return ""
    models = listed(f"{name} ({_model(model, 12)})" for name, model in settings.models.items())
    text = f"The models were {models}. Each is under the licence or terms of its publisher."
    if any(model.is_imported for model in settings.models.values()):
        text += " Imported replies were made elsewhere, and we did not see their prompts or decoding."
    return text


def statistical_methods(settings: RenderSettings) -> str:
    return (
        f"The study ran with medrepro {version('medrepro')} and the seed {settings.seed}. Intervals are 95%, from a "
        "Bayesian bootstrap in which the items on one image, case or text share a weight. They are not corrected for "
        "multiple comparisons, and only a corrected rate's covers a judge's errors. An unreadable reply stays in n, "
        "and a failed call is left out of it."
    )


def study_methods(settings: RenderSettings, manifests: list[Manifest]) -> str:
    """Write what every protocol shares."""
    return " ".join(
        filter(None, [*map(data_methods, manifests), model_methods(settings), statistical_methods(settings)])
    )


class Audits:
    """What the panel shows of each number."""

    def __init__(self, settings: RenderSettings, manifests: list[Manifest]) -> None:
        self.content: dict[str, dict[str, Any]] = {
            "numbers": {},
            "protocols": {},
            "contrasts": {name: [each.a, each.b] for name, each in settings.contrasts.items()},
            "models": {name: _model(model) for name, model in settings.models.items()},
            "datasets": {
                m.dataset: {"source": _source(m), "licence": m.terms.licence, "hash": m.content_hash} for m in manifests
            },
        }

    def add(self, protocol: str, design: Scope, roles: Mapping[str, str | None], numbers: Iterable[Number]) -> None:
        beside = [[role, name] for role, name in roles.items() if name]
        self.content["protocols"][protocol] = {"models": design.models, "datasets": design.datasets, "roles": beside}
        self._add(numbers)

    def add_profile(self, tags: Tags, models: list[str], numbers: Collection[Number]) -> None:
        """After the protocols. Each of its numbers has data sets of its own."""
        for number in numbers:
            _, model, _, dimension, _ = number.id.split("/")
            model = self.content["contrasts"].get(model, [model])[0]
            tasks = tasks_among(self.content["numbers"], model, tags[dimension])
            datasets = sorted({task.split("/")[2] for task in tasks})
            self.content["protocols"][number.id] = {"models": models, "datasets": datasets, "roles": []}
        self._add(numbers)

    def _add(self, numbers: Iterable[Number]) -> None:
        for n in numbers:
            counts = [n.n, n.n_failed, n.n_unreadable, n.n_clusters]
            self.content["numbers"][n.id] = [str(n), n.value, n.ci_low, n.ci_high, *counts, n.judge]
