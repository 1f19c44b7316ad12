"""The prompts of a paper's authors, for a protocol that is run as published."""

from operator import not_
from typing import Any

from pydantic import Field, field_validator

from medrepro.files.config import Config
from schemas.protocol import SplitBlock


class AuthorsPrompts(Config):
    texts: dict[str, str]


class PublishedBlock(SplitBlock):
    """The block of a protocol whose authors released their code."""

    # A copy of their repository. A pack holds the prompts themselves in its place.
    as_published: str | AuthorsPrompts | None = Field(default=None, exclude_if=not_)

    @field_validator("as_published", mode="before")
    @classmethod
    def _a_folder(cls, value: Any) -> Any:
        if value is not None and not isinstance(value, str | dict | AuthorsPrompts):
            raise ValueError("name the folder that holds a copy of the authors' repository")
        return value

    @property
    def authors_prompts(self) -> bool:
        return bool(self.as_published)
