"""LoRA fine-tuning of a chat model on requests with their wanted replies. `recipe` and `keeping` need no torch."""
