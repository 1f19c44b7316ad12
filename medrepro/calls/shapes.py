"""JSON schemas for structured replies, in the subset that constrained decoders share.

Texts and lists have a greatest length, or a small model would write on until `max_tokens` cut the object short.
"""

import json
from collections.abc import Iterable
from typing import Any

Shape = dict[str, Any]
BOOLEAN: Shape = {"type": "boolean"}
NULL: Shape = {"type": "null"}


def text(longest: int) -> Shape:
    return {"type": "string", "maxLength": longest}


def one_of(values: Iterable[str | int]) -> Shape:
    values = list(values)
    return {"type": "string" if isinstance(values[0], str) else "integer", "enum": values}


def either(*shapes: Shape) -> Shape:
    return {"anyOf": list(shapes)}


def listing(shape: Shape, most: int, fewest: int = 0) -> Shape:
    return {"type": "array", "items": shape, "minItems": fewest, "maxItems": most}


def record(**fields: Shape) -> Shape:
    """Describe an object with all of these keys, in this order, and no others."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def schema(shape: Shape) -> str:
    """Write a shape as the text that `Request.schema` takes."""
    return json.dumps(shape, ensure_ascii=False)
