"""The study's own detectors. Their needs are read from their source text, and only `own_scores` runs them."""

import ast
import math
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from medrepro.detectors.catalogue import DETECTORS, Detector
from medrepro.errors import MedreproError
from medrepro.files.config import suggest
from medrepro.pipeline.own_code import load_own, own_errors
from schemas.detection import DetectionParams, OwnDetector, own_condition

PARAMETERS = ["question", "options", "text", "logprobs", "entropies", "samples", "sample_logprobs"]


def own_detectors(block: DetectionParams) -> dict[str, Path]:
    """Map the condition of each of the study's own detectors to its file, which need not exist."""
    return {own_condition(entry): Path(entry.partition(":")[0]) for entry in block.own_entries}


def declared(name: str, own: Mapping[str, OwnDetector]) -> Detector:
    """Look a detector up among the study's own and the built-in ones."""
    return Detector(name, name, tuple(own[name].needs), None) if name in own else DETECTORS[name]


def read_own(entry: str) -> OwnDetector:
    """Find what the detector `file.py:function` needs, from its parameters' names and without running the file."""
    path, _, name = entry.partition(":")
    if not (file := Path(path)).is_file():
        raise MedreproError(f"{file} is no file. Give its path from the study's folder.")
    definition = _definition(file, name)
    where, given = f"{file}, line {definition.lineno}", definition.args
    if given.posonlyargs or given.vararg or given.kwarg:
        raise MedreproError(f"{where}: `{name}` gets its inputs by name, so it cannot take `/`, *args or **kwargs.")
    needs = [parameter.arg for parameter in given.args + given.kwonlyargs]
    if unknown := next((need for need in needs if need not in PARAMETERS), None):
        raise MedreproError(f"{where}: `{name}` has the unknown parameter '{unknown}', {suggest(unknown, PARAMETERS)}")
    return OwnDetector(file=file.as_posix(), function=name, needs=needs)


def _definition(file: Path, name: str) -> ast.FunctionDef:
    with own_errors(file):
        statements = ast.parse(file.read_bytes(), file).body
    functions = {node.name: node for node in statements if isinstance(node, ast.FunctionDef)}
    if name not in functions:
        raise MedreproError(f"{file} has no `def {name}` at its top level; {suggest(name, list(functions))}")
    return functions[name]


def own_scores(detector: OwnDetector, inputs: Mapping[str, Mapping[str, Any]]) -> dict[str, float | None]:
    """Run the detector's file, and call its function on the inputs of each item."""
    file, scores = Path(detector.file), dict[str, float | None]()
    function = load_own(file, detector.function)
    for item_id, known in inputs.items():
        with own_errors(file, f", on item {item_id}"):
            result = function(**{need: known[need] for need in detector.needs})
            score = float(result) if isinstance(result, Real) else None
        if result is not None and (score is None or not math.isfinite(score)):
            what = f"a value of type {type(result).__name__}" if score is None else score
            raise MedreproError(
                f"{file}, line {_definition(file, detector.function).lineno}, on item {item_id}: "
                f"`{detector.function}` returned {what}. Return a finite int or float, or None for no score."
            )
        scores[item_id] = score
    return scores
