"""Engines, each imported when a call first needs it: a run from the store never loads torch."""

from medrepro.calls.types import Engine
from medrepro.engines.entry import Model


def load_engine(model: Model) -> Engine:
    """Import statements, not names in a table, so that the test of dvc.yaml's code lists can follow them."""
    if model.replicas:
        from medrepro.engines.replicas import RayEngine

        return RayEngine(model)
    if model.engine == "openai":
        from medrepro.engines.served import ServedEngine

        return ServedEngine(model)
    if model.engine == "vllm":
        from medrepro.engines.vllm_engine import VllmEngine

        return VllmEngine(model)
    if model.engine == "nli":
        from medrepro.engines.nli import NliEngine

        return NliEngine(model)
    if model.engine == "transformers":
        from medrepro.engines.chat import ChatEngine

        return ChatEngine(model)
    raise NotImplementedError(f"load_engine has no branch for `engine: {model.engine}`")
