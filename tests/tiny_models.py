"""Randomly initialised checkpoints of real architectures, small enough to build in a test."""

from functools import cache

import torch
import transformers as tf
from PIL import Image
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

from medrepro.engines.checkpoint import processor_class

TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role }}: {% if m.content is string %}{{ m.content }}{% else %}"
    "{% for p in m.content %}{{ p.text if p.type == 'text' else '<image>' }}{% endfor %}{% endif %}<end>{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)
SPECIAL = ["<pad>", "<s>", "<end>", "<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
SPECIAL += ["<vision>", "</vision>", "<soft>", "<video>"]
LAYERS = {"hidden_size": 128, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
TEXT = {"max_position_embeddings": 256, "initializer_range": 0.2}
VISION = LAYERS | {"image_size": 16, "patch_size": 4, "initializer_range": 0.5}
CLIP = {"size": {"shortest_edge": 16}, "crop_size": {"height": 16, "width": 16}}
PATCHES = {"patch_size": 4, "num_additional_image_tokens": 1, "vision_feature_select_strategy": "default"}
GROUPED = LAYERS | TEXT | {"num_key_value_heads": 2, "head_dim": 32}
WINDOW = {"sliding_window": 24}
GEMMA = WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
LINEAR = {"layer_types": ["linear_attention", "full_attention"], "linear_num_key_heads": 2, "linear_num_value_heads": 4}
LINEAR |= {"linear_key_head_dim": 16, "linear_value_head_dim": 16}
AXES = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [6, 5, 5], "partial_rotary_factor": 1.0}
TEXT_ONLY = {
    "llama": {},
    "mistral": WINDOW,
    "qwen2": WINDOW | {"use_sliding_window": True, "max_window_layers": 1},
    "qwen3": {},
    "qwen3_moe": EXPERTS,
    "gemma3_text": GEMMA | {"final_logit_softcapping": 3.0, "tie_word_embeddings": False},
    "qwen3_5_text": LINEAR | {"rope_parameters": AXES},
    "olmo2": {},  # it has no fast path
}
QWEN3 = {"qwen3_vl": {}, "qwen3_vl_moe": EXPERTS, "qwen3_5": LINEAR}
QWEN3["qwen3_5_moe"] = LINEAR | EXPERTS | {"shared_expert_intermediate_size": 32}
QWEN_IDS = {"image_token_id": 3, "vision_start_token_id": 7, "vision_end_token_id": 8, "video_token_id": 10}
QWEN_VISION = {"depth": 2, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 128}
QWEN_VISION |= {"patch_size": 4, "initializer_range": 0.5}


def _image_mark(kind):
    return "<vision><image></vision>" if kind in ("qwen2_5_vl", *QWEN3) else "<image>"


def _qwen_processor(config):
    images = tf.Qwen2VLImageProcessorPil(patch_size=4, size={"shortest_edge": 64, "longest_edge": 1024})
    return processor_class(type(config))(images, _tokenizer(image_token="<image>", video_token="<video>"))


def _tokenizer(merges=(), **named):
    """One token per byte, and per merge. Like many real ones it adds a BOS token, which its template has too."""
    tokens = [*SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    core = Tokenizer(models.BPE({token: at for at, token in enumerate(tokens)}, list(merges)))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    core.post_processor = processors.TemplateProcessing(
        "<s> $A", "<s> $A <end> $B", special_tokens=[("<s>", 1), ("<end>", 2)]
    )
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=core,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="<end>",
        extra_special_tokens=SPECIAL[3:],
        **named,
    )


def build(kind, folder):
    torch.manual_seed(0)
    tokenizer = processor = _tokenizer()
    ids = {"vocab_size": len(tokenizer), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    text = tf.LlamaConfig(**LAYERS, **ids, num_key_value_heads=2, **TEXT)
    if kind == "llama":
        network = tf.LlamaForCausalLM(text)
    elif kind in TEXT_ONLY:
        network = tf.AutoModelForCausalLM.from_config(
            tf.AutoConfig.for_model(kind, **GROUPED, **ids, **TEXT_ONLY[kind])
        )
    elif kind in QWEN3:
        vision = QWEN_VISION | {"num_position_embeddings": 16}
        vision |= {"deepstack_visual_indexes": [0]} if "_vl" in kind else {}
        text = GROUPED | ids | QWEN3[kind] | {"rope_parameters": AXES}
        config = tf.AutoConfig.for_model(kind, text_config=text, vision_config=vision, **QWEN_IDS)
        network, processor = tf.AutoModelForImageTextToText.from_config(config), _qwen_processor(config)
    elif kind == "vipllava":  # it has no fast path
        vision = tf.CLIPVisionConfig(**VISION)
        config = tf.VipLlavaConfig(
            text_config=text, vision_config=vision, image_token_index=3, vision_feature_layers=[-1]
        )
        network = tf.VipLlavaForConditionalGeneration(config)
        processor = tf.LlavaProcessor(tf.CLIPImageProcessorPil(**CLIP), tokenizer, **PATCHES)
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
        processor = tf.LlavaProcessor(tf.CLIPImageProcessorPil(**CLIP), tokenizer, **PATCHES)
    elif kind == "llava_next":
        grids = {"image_grid_pinpoints": [[16, 32], [32, 16], [32, 32]]}
        config = tf.LlavaNextConfig(
            text_config=tf.MistralConfig(**LAYERS, **ids, num_key_value_heads=2, **TEXT),
            vision_config=tf.CLIPVisionConfig(**VISION),
            image_token_index=3,
            **grids,
        )
        network = tf.LlavaNextForConditionalGeneration(config)
        processor = tf.LlavaNextProcessor(tf.LlavaNextImageProcessorPil(**CLIP, **grids), tokenizer, **PATCHES)
    elif kind == "gemma3":
        names = {"boi_token": "<image>", "eoi_token": "</vision>", "image_token": "<soft>"}
        tokenizer = _tokenizer([("Ċ", "Ċ")], **names)  # an image's line breaks join those of the text beside it
        config = tf.Gemma3Config(
            text_config=GROUPED | ids | GEMMA | {"vocab_size": len(tokenizer)},
            vision_config=VISION,
            mm_tokens_per_image=4,
            boi_token_index=3,
            eoi_token_index=8,
            image_token_index=9,
            tie_word_embeddings=False,
        )
        network = tf.Gemma3ForConditionalGeneration(config)
        for weight in (network.model.multi_modal_projector.mm_input_projection_weight, network.lm_head.weight):
            torch.nn.init.normal_(weight)
        processor = tf.Gemma3Processor(
            tf.Gemma3ImageProcessorPil(size={"height": 16, "width": 16}), tokenizer, image_seq_length=4
        )
    elif kind == "qwen2_5_vl":
        rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 6, 6]}
        config = tf.Qwen2_5_VLConfig(
            text_config=LAYERS | ids | {"num_key_value_heads": 2, "rope_parameters": rope} | TEXT,
            vision_config=QWEN_VISION | {"window_size": 16},
            **QWEN_IDS,
        )
        network, processor = tf.Qwen2_5_VLForConditionalGeneration(config), _qwen_processor(config)
    else:
        labels = dict(enumerate(["NEUTRAL", "CONTRADICTION", "ENTAILMENT"]))
        network = tf.BertForSequenceClassification(
            tf.BertConfig(**LAYERS, **ids, id2label=labels, max_position_embeddings=64)
        )
        network.classifier.bias.data[1] = 5
    if network.can_generate():  # defaults that the engine must not obey
        network.generation_config.update(do_sample=True, top_k=1, repetition_penalty=5.0)
    processor.chat_template = TEMPLATE.replace("<image>", _image_mark(kind))
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


@cache
def _stock(kind, folder):
    if kind in TEXT_ONLY:
        processor, loader = tf.AutoTokenizer.from_pretrained(folder), tf.AutoModelForCausalLM
    else:
        processor = processor_class(type(tf.AutoConfig.from_pretrained(folder))).from_pretrained(folder)
        loader = tf.AutoModelForImageTextToText
    return processor, loader.from_pretrained(folder).requires_grad_(False)


def _generated(model, request):
    """The inputs, from a prompt written out by hand, and the tokens that transformers' own `generate` adds."""
    processor, network = _stock(model.name, model.folder)
    image = _image_mark(model.name)
    user, *start = ("".join(p if isinstance(p, str) else image for p in m.parts) for m in request.messages)
    images = {"images": [Image.open(picture.path) for picture in request.pictures]} if request.pictures else {}
    prompt = f"<s>user: {user}<end>assistant: {''.join(start)}"
    inputs = processor(text=prompt, **images, add_special_tokens=False, return_tensors="pt")
    tokens = network.generate(
        **inputs, do_sample=False, repetition_penalty=1.0, max_new_tokens=request.decoding.max_tokens
    )
    return inputs, tokens[0, inputs["input_ids"].shape[1] :]


def oracle(model, request):
    """The greedy text, and the prompt's length."""
    inputs, written = _generated(model, request)
    return _stock(model.name, model.folder)[0].decode(written, skip_special_tokens=True), inputs["input_ids"].shape[1]


def first_logits(model, request):
    return _stock(model.name, model.folder)[1](**_generated(model, request)[0], use_cache=False).logits[0, -1]


def teacher_forced(model, request):
    """Log-probabilities, entropies and each layer's states, from one uncached pass over prompt and greedy answer."""
    network, (inputs, written) = _stock(model.name, model.folder)[1], _generated(model, request)
    start = inputs["input_ids"].shape[1]
    added = {"input_ids": written, "attention_mask": torch.ones_like(written)}
    added |= dict.fromkeys(("token_type_ids", "mm_token_type_ids"), torch.zeros_like(written))
    whole = {name: torch.cat([x, added[name][None]], 1) if name in added else x for name, x in inputs.items()}
    unnormed = []  # the last of `hidden_states` has been through the final norm
    with network.get_decoder().norm.register_forward_pre_hook(lambda _, given: unnormed.append(given[0])):
        output = network(**whole, output_hidden_states=True, use_cache=False)
    valid = [at for at, token in enumerate(written.tolist(), start) if token >= len(SPECIAL)]
    chances = torch.distributions.Categorical(logits=output.logits[0, [at - 1 for at in valid]], validate_args=False)
    layers = [states[0, [start - 1, *valid]].numpy() for states in (*output.hidden_states[:-1], *unnormed)]
    return chances.log_prob(whole["input_ids"][0, valid]).tolist(), chances.entropy().tolist(), layers
