"""Panels of judges in params.yaml: what is wrong with them, and their members once those are resolved."""

from collections.abc import Iterator

from medrepro.engines.entry import Model
from medrepro.pipeline.declaration import Models
from medrepro.study.protocols import steps_of
from schemas.params import Params, unknown


def with_members(models: Models) -> dict[str, Model]:
    """Give each panel its members' entries."""
    return {
        name: model.model_copy(update={"panel": [models[member] for member in model.members]})
        for name, model in models.items()
    }


def panel_faults(params: Params) -> Iterator[str]:
    """Yield one message for each member that cannot vote, and for each use of a panel that needs more than a vote."""
    panels = {name: entry.members for name, entry in params.models.items() if entry.members}
    for name, members in panels.items():
        yield from unknown(f"models.{name}.members", members, params.models)
        for member in filter(params.models.__contains__, members):
            entry = params.models[member]
            unfit = {
                "is a panel itself": member in panels,
                "has `engine: file`": entry.is_imported,
                "has prompts or decoding of its own": entry.is_variant,
                "is trained in this study": member in params.finetune,
            }
            yield from (f"models.{name}.members: '{member}' {why}, so it cannot vote" for why in unfit if unfit[why])
    for step in steps_of(params):
        tested = [step.model] if step.stage.asks_tested_model and not step.block.tests_judges else []
        for name in filter(panels.__contains__, [*tested, *step.helpers]):
            if name in tested or name != getattr(step.block, "judge", None):
                yield f"{step.protocol.key}: '{name}' is a panel, which can only be named under `judge`"
