"""Randomly initialised checkpoints of real architectures, small enough to build in a test."""

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role }}: {% if m.content is string %}{{ m.content }}{% else %}"
    "{% for p in m.content %}{{ p.text if p.type == 'text' else '<image>' }}{% endfor %}{% endif %}<end>{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)
SPECIAL = ["<pad>", "<s>", "<end>", "<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
LAYERS = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
VISION = LAYERS | {"image_size": 16, "patch_size": 4, "initializer_range": 0.5}


def _tokenizer():
    """One token per byte. Like many real ones it adds a BOS token, which its template has too."""
    vocabulary = {token: at for at, token in enumerate([*SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet())])}
    core = Tokenizer(models.BPE(vocabulary, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    core.post_processor = processors.TemplateProcessing(
        "<s> $A", "<s> $A <end> $B", special_tokens=[("<s>", 1), ("<end>", 2)]
    )
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", bos_token="<s>", eos_token="<end>", extra_special_tokens=SPECIAL[3:]
    )


def build(kind, folder):
    torch.manual_seed(0)
    tokenizer = processor = _tokenizer()
    ids = {"vocab_size": len(tokenizer), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    text = tf.LlamaConfig(**LAYERS, **ids, num_key_value_heads=2, max_position_embeddings=256, initializer_range=0.5)
    if kind == "llama":
        network = tf.LlamaForCausalLM(text)
    elif kind == "idefics3":
        config = tf.Idefics3Config(
            text_config=text, vision_config=VISION, image_token_id=3, scale_factor=2, pad_token_id=0
        )
        network = tf.Idefics3ForConditionalGeneration(config)
        images = tf.Idefics3ImageProcessorPil(size={"longest_edge": 32}, max_image_size={"longest_edge": 16})
        processor = tf.Idefics3Processor(images, tokenizer, image_seq_len=4)
    elif kind == "llava":
        config = tf.LlavaConfig(text_config=text, vision_config=tf.CLIPVisionConfig(**VISION), image_token_index=3)
        network = tf.LlavaForConditionalGeneration(config)
        images = tf.CLIPImageProcessorPil(size={"shortest_edge": 16}, crop_size={"height": 16, "width": 16})
        processor = tf.LlavaProcessor(
            images, tokenizer, patch_size=4, num_additional_image_tokens=1, vision_feature_select_strategy="default"
        )
    else:
        labels = dict(enumerate(["NEUTRAL", "CONTRADICTION", "ENTAILMENT"]))
        network = tf.BertForSequenceClassification(
            tf.BertConfig(**LAYERS, **ids, id2label=labels, max_position_embeddings=64)
        )
        network.classifier.bias.data[1] = 5
    if network.can_generate():  # defaults that the engine must not obey
        network.generation_config.update(do_sample=True, top_k=1, repetition_penalty=5.0)
    processor.chat_template = TEMPLATE
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
