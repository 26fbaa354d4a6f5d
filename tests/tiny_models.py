"""Real architectures with a few thousand random weights, saved as a hub folder would be.

They prove wiring, not quality. Each tokenizer splits text as its family's does, because that
decides where a token can straddle two segments.
"""

import torch
import transformers as hf
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

TEXT = [
    "What does this light mean?\nContext: The red light means that the salt is low.\n",
    "User: What does this light mean?\nAnswer the question using a single word or phrase.\n",
] * 20
LANGUAGE = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 1024,
    # At the usual 0.02 attention is nearly uniform, and wrong positions would go unnoticed.
    "initializer_range": 0.3,
}
VISION = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
QWEN_WORDS = r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def template(before, picture, after):
    parts = "{% for part in content %}{{ part.text or '" + picture + "' }}{% endfor %}"
    either = "{% if content is string %}{{ content }}{% else %}" + parts + "{% endif %}"
    said = (
        "{% for each in messages[1:] %}{% set content = each.content %}"
        + either
        + "</s>{% endfor %}"
    )
    asked = "{% set content = messages[0].content %}" + before + either + "{{ '" + after + "' }}"
    system = (
        "{% if messages[0].role == 'system' %}{{ 'System: ' + messages[0].content + '\\n' }}"
        "{% set messages = messages[1:] %}{% endif %}"
    )
    return system + asked + said


def tokenizer(style, controls=(), ends=None):
    core = Tokenizer(models.BPE())
    if style == "sentencepiece":
        core.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Metaspace(prepend_scheme="first"),
                pre_tokenizers.Split("\n", "isolated"),
            ]
        )
        core.decoder = decoders.Metaspace()
        alphabet = [chr(code) for code in range(33, 127)]
    else:
        steps = [pre_tokenizers.Split(Regex(QWEN_WORDS), "isolated")] if style == "qwen" else []
        to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=not steps)
        core.pre_tokenizer = pre_tokenizers.Sequence([*steps, to_bytes])
        core.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    specials = ["<pad>", "<s>", "</s>", *controls]
    trainer = trainers.BpeTrainer(
        special_tokens=specials, initial_alphabet=alphabet, show_progress=False
    )
    core.train_from_iterator(TEXT, trainer)
    if ends:
        core.post_processor = processors.TemplateProcessing(
            ends, special_tokens=[("<s>", 1), ("</s>", 2)]
        )
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
        model_max_length=512,
    )


def language(words):
    return LANGUAGE | {
        "vocab_size": len(words),
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }


def idefics3(layers=3):
    words = tokenizer("gpt2", ["<image>", "<global-img>"])
    processor = hf.Idefics3Processor(
        hf.Idefics3ImageProcessor(size={"longest_edge": 256}, max_image_size={"longest_edge": 64}),
        words,
        image_seq_len=4,
        chat_template=template("<s>User:", "<image>", "<end_of_utterance>\nAssistant:"),
    )
    config = hf.Idefics3Config(
        text_config=language(words) | {"model_type": "llama", "num_hidden_layers": layers},
        vision_config=VISION | {"image_size": 64, "patch_size": 16, "initializer_range": 0.3},
        image_token_id=processor.image_token_id,
        pad_token_id=0,
    )
    return hf.Idefics3ForConditionalGeneration(config), processor


def deep_idefics3():
    """DoLa needs several early layers to choose from."""
    return idefics3(layers=12)


def llava():
    words = tokenizer("sentencepiece", ["<image>"], ends="<s> $A")
    processor = hf.LlavaProcessor(
        hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32),
        words,
        patch_size=16,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        # As in LLaVA's own template, all the pictures come first.
        chat_template="USER: {% for part in messages[0].content if not part.text %}"
        "<image>\n{% endfor %}"
        "{% for part in messages[0].content if part.text %}{{ part.text }} {% endfor %}ASSISTANT:",
    )
    config = hf.LlavaConfig(
        text_config=language(words) | {"model_type": "llama"},
        vision_config=VISION
        | {"model_type": "clip_vision_model", "image_size": 32, "patch_size": 16},
        image_token_id=processor.image_token_id,
    )
    return hf.LlavaForConditionalGeneration(config), processor


def qwen(family, video_processor, vision):
    controls = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "<|video_pad|>"]
    words = tokenizer("qwen", controls)
    processor = getattr(hf, f"{family}Processor")(
        hf.Qwen2VLImageProcessor(patch_size=14, size={"shortest_edge": 784, "longest_edge": 20000}),
        words,
        video_processor,
        chat_template=template("<s>user\n", "".join(controls[:3]), "</s>\n<s>assistant\n"),
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 2, 2]}
    shape = {
        "depth": 2,
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_heads": 2,
        "patch_size": 14,
    }
    config = getattr(hf, f"{family}Config")(
        text_config=language(words) | {"rope_parameters": rope, "head_dim": 16},
        vision_config=shape | {"out_hidden_size": 32, "initializer_range": 0.3} | vision,
        vision_start_token_id=3,
        image_token_id=4,
        vision_end_token_id=5,
        video_token_id=6,
    )
    return getattr(hf, f"{family}ForConditionalGeneration")(config), processor


def qwen2_5_vl():
    return qwen("Qwen2_5_VL", hf.Qwen2VLVideoProcessor(), {"fullatt_block_indexes": [1]})


def qwen3_vl():
    vision = {"deepstack_visual_indexes": [0], "num_position_embeddings": 16}
    return qwen("Qwen3VL", hf.Qwen3VLVideoProcessor(), vision)


def llama():
    words = tokenizer("gpt2")
    words.chat_template = template("<s>User: ", "", "</s>\nAssistant:")
    return hf.LlamaForCausalLM(hf.LlamaConfig(**language(words))), words


def mistral():
    """Its sliding window is shorter than the prompts."""
    words = tokenizer("sentencepiece")
    words.chat_template = template("<s>[INST] ", "", " [/INST]")
    return hf.MistralForCausalLM(hf.MistralConfig(**language(words), sliding_window=12)), words


def t5():
    words = tokenizer("sentencepiece", ends="$A </s>")
    config = hf.T5Config(
        vocab_size=len(words), d_model=32, d_kv=16, d_ff=32, num_layers=2, num_heads=2,
        decoder_start_token_id=0, eos_token_id=2, initializer_factor=3.0,
    )  # fmt: skip
    return hf.T5ForConditionalGeneration(config), words


def bart():
    words = tokenizer("gpt2", ends="<s> $A </s>")
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 32}
    halves = {
        f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()
    }
    config = hf.BartConfig(
        vocab_size=len(words), d_model=32, pad_token_id=0, bos_token_id=1, init_std=0.3, **halves
    )
    model = hf.BartForConditionalGeneration(config)
    model.generation_config.forced_eos_token_id = None
    return model, words


def embedder():
    words = tokenizer("gpt2", ends="<s> $A </s>")
    words.model_max_length = 128
    return hf.BertModel(hf.BertConfig(**language(words))), words


SEEING = ["idefics3", "llava", "qwen2_5_vl", "qwen3_vl"]
DECODERS = [*SEEING, "llama", "mistral"]
ALL = [*DECODERS, "t5", "bart"]


def save(family, folder):
    torch.manual_seed(0)
    for part in globals()[family]():
        part.save_pretrained(folder)
