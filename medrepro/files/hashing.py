"""Content hashes, the source of every key, seed and sample."""

import hashlib
import json
from pathlib import Path

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def digest(*parts: object) -> str:
    """SHA-256 of JSON values, whatever the order of their keys."""
    return hashlib.sha256(_CANONICAL.encode(parts).encode()).hexdigest()


def seed_from(*parts: object) -> int:
    """A seed that fits the signed 32 bits that model servers take."""
    return int(digest(*parts)[:8], 16) >> 1


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def md5(content: bytes) -> str:
    """Hash as DVC does."""
    return hashlib.md5(content, usedforsecurity=False).hexdigest()
