"""Engines answer calls. Each is imported when a call first needs it, so a run from the store never loads torch."""

from pkgutil import resolve_name

from medrepro.calls.types import Engine
from medrepro.engines.entry import Model
from medrepro.engines.specs import RAY_LOADER


def load_engine(model: Model) -> Engine:
    """Import the model's engine and start it."""
    engine: Engine = resolve_name(RAY_LOADER if model.replicas else model.spec.loader)(model)
    return engine
