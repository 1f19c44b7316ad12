"""The architectures that take the fast path. Each has a tiny checkpoint in the tests, held against a plain pass.

To add one, list its `model_type` here, add a checkpoint to tests/tiny_models.py, and name it in
tests/test_fast_path.py. That is enough if its attention goes through transformers' `AttentionInterface`, with no soft
cap or sink. What is particular to a family's prompts is in prompt.py.
"""

from typing import Any

# Their images become embeddings that stand in the prompt like words.
VISION_MODELS = {
    *("gemma3", "idefics3", "llava", "llava_next", "qwen2_5_vl"),
    *("qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe"),
}
# Their layers have plain attention, attention in a sliding window, or Qwen3.5's linear attention.
TEXT_MODELS = {
    *("gemma3_text", "llama", "mistral", "qwen2", "qwen3", "qwen3_moe", "qwen2_5_vl_text"),
    *("qwen3_vl_text", "qwen3_vl_moe_text", "qwen3_5_text", "qwen3_5_moe_text"),
}
# An image's tokens all see each other, and not only those before them.
BIDIRECTIONAL_IMAGES = {"gemma3"}
# The other kinds of rotary embedding change with the longest row of a batch.
_FIXED_ROTATIONS = {"default", "linear", "llama3", "yarn"}


def why_not_covered(config: Any) -> str | None:
    """Name what keeps a network off the fast path, or return None if nothing does."""
    text = config.get_text_config()
    if text is not config and config.model_type not in VISION_MODELS:
        return f"the architecture {config.model_type}"
    if text.model_type not in TEXT_MODELS:
        return f"the architecture {text.model_type}"
    rotations = [each for each in text.rope_parameters.values() if isinstance(each, dict)] or [text.rope_parameters]
    if unfit := {each["rope_type"] for each in rotations} - _FIXED_ROTATIONS:
        return f"{min(unfit)} rotary embeddings"
    return None
