"""Offline, data-versioned reproduction of medical hallucination studies."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from medrepro.answers import read_choice, read_yes_no
    from medrepro.images import load_image
    from medrepro.provenance.loading import load

__all__ = ["load", "load_image", "read_choice", "read_yes_no"]

# Imported on first use, so that a stage loads, and depends on, only the parts it needs.
_HOMES = {"load": "provenance.loading", "load_image": "images", "read_choice": "answers", "read_yes_no": "answers"}


def __getattr__(name: str) -> Any:
    if name in ("detectors", "errors", "stats"):
        return import_module(f"medrepro.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'medrepro' has no attribute {name!r}")
    return getattr(import_module(f"medrepro.{_HOMES[name]}"), name)
