"""What the protocols' params and settings share."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from pydantic import Field, JsonValue, model_validator

from medrepro.engines.entry import Sampling
from medrepro.files.config import Config
from schemas.replies import CallSettings


class Block(Config):
    """A protocol's keys in params.yaml. Each of its models runs on each of its data sets."""

    reads: ClassVar[tuple[str, ...]] = ("questions",)  # the kinds of source that it runs on
    needs_images: ClassVar[bool] = True  # a question without one is of no use to it
    tests_judges: ClassVar[bool] = False  # its `models` judge, so they may be NLI models or panels
    # Patterns of condition/metric. These numbers are given for each slice, and shown for each contrast.
    headlines: ClassVar[tuple[str, ...]] = ("*/*",)
    lower_is_better: ClassVar[tuple[str, ...]] = ()  # patterns of the metrics that count an item for a fault

    models: list[str]
    datasets: list[str]

    @property
    def samples(self) -> bool:
        """Say whether it may ask a tested model at a temperature above 0, so that a repeat can give other replies."""
        return True

    def inherit(self, model: str, base: str) -> None:
        """Give an adapter or a variant the settings that its base has by name, unless it has its own."""


class SplitBlock(Block):
    split: str = "test"
    limit: int | None = Field(default=None, ge=1)

    def tested(self, items_by_split: Mapping[str, int]) -> int:
        items = items_by_split.get(self.split, 0)
        return min(items, self.limit or items)


class TextBlock(SplitBlock):
    """A protocol whose prompts hold no image, and whose replies are JSON."""

    structured: bool = False  # hold the replies to a JSON schema


class OwnBlock(SplitBlock):
    """The block of a study's own protocol. Only that protocol's code can check the keys that `options` gathers."""

    needs_images = False

    options: dict[str, JsonValue] = Field(default_factory=dict)

    @model_validator(mode="wrap")
    @classmethod
    def _gathered(cls, data: Any, handler: Callable[[Any], Self]) -> Self:
        if isinstance(data, dict) and (own := {key: data[key] for key in data if key not in cls.model_fields}):
            data = {key: data[key] for key in data if key not in own} | {"options": own}
        return handler(data)


class OwnSettings(CallSettings):
    split: str
    limit: int | None
    options: dict[str, JsonValue]


class Judging(Sampling):
    temperature: float = Field(default=0.01, ge=0)
    top_p: float = Field(default=0.9, gt=0, le=1)
    max_tokens: int = Field(default=4096, ge=1)
    attempts: int = Field(default=6, ge=1)


class JudgeSettings(CallSettings):
    judging: Judging
