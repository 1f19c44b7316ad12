"""Requests in the form that a transformers chat template takes."""

import re
from collections.abc import Sequence
from typing import Any

from medrepro.calls.types import Message, Picture, Request
from medrepro.images import load_image


class ChatFormat:
    """`processor` is a vision-language processor, or a text-only model's tokenizer."""

    def __init__(self, processor: Any, image_settings: dict[str, Any]) -> None:
        self.processor = processor
        self.tokenizer = getattr(processor, "tokenizer", processor)
        self.tokenizer.padding_side = "left"
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.image_settings = image_settings
        self.multimodal = processor is not self.tokenizer
        added = {at: token.content for at, token in self.tokenizer.added_tokens_decoder.items() if token.special}
        self.special_ids = frozenset({*added, *self.tokenizer.all_special_ids})
        self._control = re.compile("|".join(map(re.escape, {*added.values(), *self.tokenizer.all_special_tokens})))

    def encode(self, requests: Sequence[Request]) -> Any:
        """Return a left-padded batch with its pixels. Templating and tokenising in one call adds no second BOS."""
        padding = {"padding": True}
        return self.processor.apply_chat_template(
            [[self._message(message, load=True) for message in request.messages] for request in requests],
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            **self._options(requests[0]),
            **({"processor_kwargs": padding | self.image_settings} if self.multimodal else padding),
        )

    def text(self, request: Request) -> str:
        messages = [self._message(message, load=False) for message in request.messages]
        return str(self.processor.apply_chat_template(messages, tokenize=False, **self._options(request)))

    def whole_reply(self, request: Request, written: str) -> str:
        """Put back the <think> that some templates write, so that reasoning that is cut off is not an answer."""
        supplied = "<think>" in str(self.processor.chat_template) and self.text(request).rstrip().endswith("<think>")
        return f"<think>{written}" if supplied and not request.schema else written

    def pixels(self, picture: Picture) -> tuple[str, Any]:
        """Return the text that stands for an image in a prompt, and the inputs of the image encoder."""
        inputs = self.processor(
            text=self.processor.image_token,
            images=[load_image(picture.path)],
            padding=False,  # as in `token_ids`: other settings would change the tokenizer under another thread
            truncation=False,
            return_text_replacement_offsets=True,
            return_tensors="pt",
            **self.image_settings,
        )
        return inputs["text_replacement_offsets"][0][0]["replacement"], inputs

    def token_ids(self, request: Request, images: Sequence[str] = ()) -> list[int]:
        """Tokenise one prompt. Each image is a single placeholder token, unless `images` has their texts."""
        text, bos = self.text(request), self.tokenizer.bos_token
        if images:
            first, *rest = text.split(self.processor.image_token)
            if len(rest) != len(images):
                raise ValueError("the chat template did not place every image")
            text = first + "".join(image + after for image, after in zip(images, rest, strict=True))
        add_special = self.multimodal and not (bos and text.startswith(bos))  # as `encode` decides
        return list(self.tokenizer(text, add_special_tokens=add_special)["input_ids"])

    def _options(self, request: Request) -> dict[str, bool]:
        options = {"continue_final_message": request.continues, "add_generation_prompt": not request.continues}
        if "enable_thinking" in str(self.processor.chat_template):
            options["enable_thinking"] = False
        return options

    def _message(self, message: Message, *, load: bool) -> dict[str, Any]:
        content: list[dict[str, Any]] = []
        for part in message.parts:
            if isinstance(part, Picture):
                content.append({"type": "image"} | ({"image": load_image(part.path)} if load else {}))
            else:
                # A space keeps "<image>" or an end-of-turn mark in someone's text from acting as one.
                content.append({"type": "text", "text": self._control.sub(lambda m: f"{m[0][0]} {m[0][1:]}", part)})
        return {"role": message.role, "content": content if self.multimodal else "".join(p["text"] for p in content)}
