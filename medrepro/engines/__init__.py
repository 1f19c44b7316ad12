"""Engines, each imported when a call first needs it: a run from the store never loads torch."""

from medrepro.calls.types import Engine
from medrepro.engines.entry import Model


def load_engine(model: Model) -> Engine:
    if model.engine == "nli":
        from medrepro.engines.nli import NliEngine

        return NliEngine(model)

    from medrepro.engines.chat import ChatEngine

    return ChatEngine(model)
