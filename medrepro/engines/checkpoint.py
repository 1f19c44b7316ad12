"""Opening a checkpoint with transformers, and refusing one that does not fit its entry."""

from inspect import Parameter, signature
from pathlib import Path
from typing import Any

from transformers import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    PROCESSOR_MAPPING,
    AutoConfig,
    AutoProcessor,
    AutoTokenizer,
)

from medrepro.calls.types import Decoding, Message, Request
from medrepro.engines.chat_format import ChatFormat
from medrepro.engines.entry import Model
from medrepro.engines.needs import text_only
from medrepro.errors import MedreproError, one_line
from medrepro.files.config import suggest


def load_part(loader: Any, model: Model, folder: Path, **options: Any) -> Any:
    try:
        return loader.from_pretrained(folder, trust_remote_code=False, **options)
    except Exception as error:
        raise cannot_load(model, error) from error


def cannot_load(model: Model, error: Exception) -> MedreproError:
    return MedreproError(f"models.{model.name}: cannot load {model.id}: {one_line(error)}")


def processor_class(config_class: Any) -> Any:
    """Return the processor's class without its video processor, which needs torchvision and is never used."""
    stock: Any = PROCESSOR_MAPPING.get(config_class, None)
    if not hasattr(stock, "get_attributes") or stock.get_attributes()[-1] != "video_processor":
        return AutoProcessor
    if signature(stock).parameters["video_processor"].default is Parameter.empty:  # SmolVLM2 and Gemma 4 need theirs
        return AutoProcessor
    return type(stock.__name__, (stock,), {"get_attributes": staticmethod(lambda: stock.get_attributes()[:-1])})


def load_chat_format(model: Model, folder: Path) -> ChatFormat:
    config_class = type(load_part(AutoConfig, model, folder))
    multimodal = config_class in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    if model.vision and not multimodal:
        raise MedreproError(text_only(model.name, model))
    processor = load_part(processor_class(config_class) if multimodal else AutoTokenizer, model, folder)
    processor.chat_template = model.chat_template or processor.chat_template
    if not processor.chat_template:
        raise MedreproError(
            f"models.{model.name}: {model.id} has no chat template. Use a chat model, or set `chat_template`."
        )
    known = list(processor.image_processor.valid_kwargs.__annotations__) if multimodal else []
    for key in model.processor:
        if key not in known:  # transformers would ignore it
            raise MedreproError(f"models.{model.name}.processor: unknown key '{key}', {suggest(key, known)}")
    chat_format = ChatFormat(processor, model.processor)
    if model.chat_template:
        _try_template(model, chat_format)
    return chat_format


def _try_template(model: Model, chat_format: ChatFormat) -> None:
    """Refuse a template that prints a list of parts, or nothing, since it would still get replies."""
    words = "Two\nlines"  # a printed list shows the line break escaped
    try:
        prompt = chat_format.text(Request((Message("user", (words,)),), Decoding(0.0, 1.0, 1), "trial"))
    except Exception as error:
        raise MedreproError(f"models.{model.name}.chat_template: {error}") from error
    if words not in prompt:
        content = "a list of parts, each with a `type` and perhaps a `text`" if chat_format.multimodal else "a text"
        raise MedreproError(
            f"models.{model.name}.chat_template does not write a message's text: {words!r} gave {prompt[:200]!r}. "
            f"For this model, the `content` of each of `messages` is {content}."
        )
