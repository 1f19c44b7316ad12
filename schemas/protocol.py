"""What the protocols' params and settings share."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

from medrepro.engines.entry import Sampling
from medrepro.files.config import Config
from schemas.replies import CallSettings


class Block(Config):
    """Each model runs on each data set. dvc.yaml can give no key a default, so both are always present."""

    reads: ClassVar[tuple[str, ...]] = ("questions",)  # the kinds of source that it runs on

    models: list[str]
    datasets: list[str]


class SplitBlock(Block):
    split: str = "test"
    limit: int | None = Field(default=None, ge=1)

    def tested(self, items_by_split: Mapping[str, int]) -> int:
        items = items_by_split.get(self.split, 0)
        return min(items, self.limit or items)


class TextBlock(SplitBlock):
    """A protocol whose prompts hold no image, and whose replies are JSON."""

    structured: bool = False  # hold the replies to a JSON schema


class Judging(Sampling):
    temperature: float = Field(default=0.01, ge=0)
    top_p: float = Field(default=0.9, gt=0, le=1)
    max_tokens: int = Field(default=4096, ge=1)
    attempts: int = Field(default=6, ge=1)


class JudgeSettings(CallSettings):
    judging: Judging
