"""A request as a paper's own code makes it."""

from dataclasses import dataclass

from medrepro.calls.types import Request


@dataclass(frozen=True)
class AuthorsRequest(Request):
    only_fields: tuple[str, ...] | None = None
