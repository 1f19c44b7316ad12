"""Checkpoints with random weights, at the sizes of Qwen2.5-VL-7B and Gemma-3-4B, or at about an eighth of each size.

A small one keeps the real number of patches and tokens for an image. The words of all are `w10`, `w11` and so on.
"""

from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from medrepro.engines.checkpoint import processor_class

tf: Any = transformers  # mypy does not follow its modules of single models

SPECIAL = ["<pad>", "<s>", "<end>", "<user>", "<model>", "<vision>", "<image>", "</vision>", "<video>", "<unk>"]
_IDS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
_TEMPLATE = (
    "<s>{% for m in messages %}<user>{% for p in m.content %}{{ p.text if p.type == 'text' else 'IMAGE' }}"
    "{% endfor %}<end>{% endfor %}<model>"
)
_LOGIT_SPREAD = 8.0  # their standard deviation, at which the likeliest token has about half of the probability
_TEXT = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")


def _tokenizer(size: int, **named: str) -> Any:
    words = [*SPECIAL, *(f"w{number}" for number in range(len(SPECIAL), size))]
    core = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    marks = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "<end>", "extra_special_tokens": SPECIAL[3:]}
    return tf.PreTrainedTokenizerFast(tokenizer_object=core, **marks, **named)


def _qwen(small: bool) -> tuple[Any, Any]:
    text: dict[str, Any] = dict(zip(_TEXT, (448, 2368, 4, 7, 1) if small else (3584, 18944, 28, 28, 4), strict=True))
    axes = [8, 12, 12] if small else [16, 24, 24]
    text |= {"vocab_size": 19008 if small else 152064, "rope_parameters": {"rope_theta": 1e6, "mrope_section": axes}}
    names = ("hidden_size", "intermediate_size", "depth", "num_heads", "fullatt_block_indexes")
    vision = dict(zip(names, (160, 428, 4, 2, [3]) if small else (1280, 3420, 32, 16, [7, 15, 23, 31]), strict=True))
    config = tf.Qwen2_5_VLConfig(
        text_config=text | _IDS,
        vision_config=vision | {"out_hidden_size": text["hidden_size"]},
        vision_start_token_id=5,
        image_token_id=6,
        vision_end_token_id=7,
        video_token_id=8,
    )
    tokenizer = _tokenizer(text["vocab_size"], image_token="<image>", video_token="<video>")
    template = _TEMPLATE.replace("IMAGE", "<vision><image></vision>")
    return config, processor_class(type(config))(tf.Qwen2VLImageProcessorPil(), tokenizer, chat_template=template)


def _gemma(small: bool) -> tuple[Any, Any]:
    text: dict[str, Any] = dict(zip(_TEXT, (320, 1280, 4, 2, 1) if small else (2560, 10240, 34, 8, 4), strict=True))
    text |= {"vocab_size": 32776 if small else 262208, "head_dim": 128 if small else 256, "sliding_window": 1024}
    vision = dict(zip(_TEXT, (144, 538, 3, 2) if small else (1152, 4304, 27, 16), strict=False))
    config = tf.Gemma3Config(
        text_config=text | _IDS,
        vision_config=vision | {"image_size": 896, "patch_size": 14, "vision_use_head": False},
        boi_token_index=5,
        image_token_index=6,
        eoi_token_index=7,
        tie_word_embeddings=False,  # or a random model would only repeat its last token
    )
    tokenizer = _tokenizer(text["vocab_size"], boi_token="<vision>", image_token="<image>", eoi_token="</vision>")
    images = tf.Gemma3ImageProcessorPil(size={"height": 896, "width": 896})
    return config, tf.Gemma3Processor(images, tokenizer, chat_template=_TEMPLATE.replace("IMAGE", "<vision>"))


FAMILIES = {"qwen2.5-vl": _qwen, "gemma-3": _gemma}


def build(family: str, folder: Path, device: torch.device, dtype: str, *, small: bool) -> Any:
    """Save a checkpoint that never ends a reply by itself, and return its network."""
    torch.manual_seed(0)
    config, processor = FAMILIES[family](small)
    with device:
        network = tf.AutoModelForImageTextToText.from_config(config, dtype=getattr(torch, dtype))
    output = network.eval().requires_grad_(False).lm_head.weight
    output.normal_(std=_LOGIT_SPREAD / output.shape[1] ** 0.5)[: len(SPECIAL)] = 0
    for name, weights in network.named_parameters():
        if name.endswith("mm_input_projection_weight"):  # Gemma's starts at zero, which makes all images alike
            weights.normal_(std=0.02)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return network
