"""A model, and how it is asked, as params.yaml describes them."""

from typing import Any, Literal

from pydantic import Field

from medrepro.calls.types import Decoding
from medrepro.files.config import Config


class ModelEntry(Config):
    engine: Literal["transformers", "nli"]
    id: str = Field(min_length=1)
    revision: str | None = None
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-f]{64}$")
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    vision: bool = True
    processor: dict[str, Any] = Field(default_factory=dict)
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    batch_size: int = Field(default=16, ge=1)

    @property
    def sees_images(self) -> bool:
        return self.vision and self.engine != "nli"


class Model(ModelEntry):
    """An entry once it is resolved: it has a commit, a weights hash or a folder."""

    name: str
    folder: str | None = None
    pinned: bool = True


class Sampling(Config):
    """How a model is asked, and how often until its reply can be read."""

    temperature: float = Field(ge=0)
    top_p: float = Field(gt=0, le=1)
    max_tokens: int = Field(ge=1)
    attempts: int = Field(ge=1)

    @property
    def decoding(self) -> Decoding:
        return Decoding(self.temperature, self.top_p, self.max_tokens)
