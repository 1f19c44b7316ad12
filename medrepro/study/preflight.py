"""Before the first paid call, tries every model that the run has calls for."""

import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache

from medrepro.calls.store import open_store
from medrepro.engines.entry import Model
from medrepro.engines.pins import WEIGHTS, identity
from medrepro.engines.trial import RequestShape, checkpoint_faults, server_faults
from medrepro.files.hub import cached
from medrepro.pipeline import paths
from medrepro.pipeline.declaration import Models
from medrepro.pipeline.passes import own_decoding
from medrepro.study.protocols import steps_of
from schemas.params import Params


def can_be_tried(model: Model) -> bool:
    return not (model.start_later or model.batch) if model.spec.served else model.has_weights and not model.folder


def unproven(models: Models) -> list[str]:
    """Name the models that a trial could find fault with. A checkpoint that is here, and has answered, needs none."""
    with open_store(paths.STORE) as store:
        answered = store.identities()

    def proven(model: Model) -> bool:
        if model.spec.served or identity(model.model_copy(update={"adapter": None})) not in answered:
            return False
        return cached(model.id, "model", model.revision, WEIGHTS) is not None

    return [name for name, model in models.items() if can_be_tried(model) and not proven(model)]


def trial_faults(
    params: Params, models: Models, names: Collection[str], most_images: Callable[[str], int]
) -> list[str]:
    """Try these models, servers first. `most_images` gives the most that an item of a data set has."""
    faults, tried, most_images = list[str](), set[str](), cache(most_images)
    for model in sorted((models[name] for name in names), key=lambda model: not model.spec.served):
        if model.spec.served:
            print(f"Trying models.{model.name} with a tiny request of each shape.", file=sys.stderr)
            faults += server_faults(model, _shapes(params, model, most_images))
        elif (checkpoint := identity(model.model_copy(update={"adapter": None}))) not in tried:
            print(f"Trying models.{model.name} without its weights.", file=sys.stderr)
            tried.add(checkpoint)
            faults += checkpoint_faults(model)
    return faults


def _shapes(params: Params, model: Model, most_images: Callable[[str], int]) -> Iterator[RequestShape]:
    for step in steps_of(params):
        for shape in step.shapes_for(model.name):
            yield replace(
                shape,
                decoding=own_decoding(shape.decoding, model),
                images=most_images(step.dataset) if shape.images and model.sees_images else 0,
                continues=shape.continues and model.continues_replies,
                logprobs=shape.logprobs and "logprobs" in model.gives,
            )
