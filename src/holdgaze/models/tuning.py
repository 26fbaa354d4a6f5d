"""Models with weights to train, on the prompts that answering builds."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import peft
import torch
import transformers as hf
from peft.helpers import disable_input_dtype_casting
from rapidfuzz.distance import Prefix
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from holdgaze.core.errors import InputError
from holdgaze.core.prompt import Prompt
from holdgaze.models import catalogue, hardware, openvino_files, vision
from holdgaze.models.chat_template import Chat
from holdgaze.models.features import remember_pictures
from holdgaze.models.hub import fetch, loading
from holdgaze.models.precision import dtype_for

_RANK = 16


class Tunable:
    """A decoder with a LoRA adapter: that in the folder `adapter`, or a new one."""

    def __init__(
        self, name: str, adapter: Path | None, picture_size: int, share_of_layers: float = 1
    ) -> None:
        self.name, self._picture_size = name, picture_size
        self.processor = require_tunable(name)
        self.chat = Chat(self.processor)
        with loading(name, "model to train") as folder:
            sees = self.chat.sees_pictures
            kind: Any = hf.AutoModelForImageTextToText if sees else hf.AutoModelForCausalLM
            base = kind.from_pretrained(folder, dtype=dtype_for(folder))
            self.is_plain = openvino_files.can_convert(Path(folder))  # as Llama's layout is
        remember_pictures(base, name)
        if adapter:
            self.model: Any = peft.PeftModel.from_pretrained(base, adapter, is_trainable=True)
        else:
            hf.set_seed(0)
            self.model = peft.get_peft_model(base, _lora(base, share_of_layers))
        self.model.peft_config["default"].base_model_name_or_path = name
        self.model.to(hardware.device()).eval()
        if hardware.device() != "cpu":
            self.checkpoint_activations()

    def checkpoint_activations(self) -> None:
        """Save memory, which a GPU lacks, at the cost of time, which a CPU does."""
        self.model.activation_checkpointing_enable()
        self.model.disable_input_require_grads()  # or gradients would go down to the embeddings
        self.model.train()

    @property
    def shares_prompts(self) -> bool:
        """Whether replies can run on one KV cache. Activation checkpointing turns that off."""
        return self.is_plain and not self.model.training

    @property
    def stop_ids(self) -> set[int]:
        return {self.reply_tokens("")[-1], self.chat.tokenizer.eos_token_id}

    def inputs(self, prompt: Prompt, said: Sequence[int] = ()) -> Any:
        """Make the inputs of a forward pass over a prompt, and the start of its reply."""
        segments = self.chat.render(prompt)
        text = "".join(segment.text for segment in segments)
        pictures = [segment.picture for segment in segments if segment.picture]
        adds = self.chat.adds_special_tokens(text)
        inputs = vision.process(self.processor, text, pictures, self._picture_size, adds)
        for name in inputs.keys() & set(vision.PER_TOKEN_INPUTS):
            more = {"input_ids": said, "attention_mask": [1] * len(said)}.get(name, [0] * len(said))
            inputs[name] = torch.cat([inputs[name], inputs[name].new_tensor([more])], dim=1)
        return inputs.to(self.model.device)

    def reply_tokens(self, reply: str) -> list[int]:
        """Encode it as the chat template writes it after a prompt, with the token that ends it."""

        def turn(role: str, text: str) -> dict[str, Any]:
            content = [{"type": "text", "text": text}] if self.chat.sees_pictures else text
            return {"role": role, "content": content}

        asked, said = turn("user", "?"), turn("assistant", self.chat.inert(reply))
        render = partial(self.processor.apply_chat_template, tokenize=False, enable_thinking=False)
        opening, whole = render([asked], add_generation_prompt=True), str(render([asked, said]))
        # A template may open a reply with more, such as <think>, than it keeps in a past turn.
        shared = Prefix.similarity(opening, whole)
        return list(self.chat.tokenizer.encode(whole[shared:].rstrip(), add_special_tokens=False))

    def reply_text(self, tokens: Sequence[int]) -> str:
        return str(self.chat.tokenizer.decode(tokens, skip_special_tokens=True)).strip()

    def log_likelihoods(self, prompt: Prompt, replies: Sequence[str]) -> Tensor:
        """Give each reply's, with its end, (replies,). The prompt's own logits are never made."""
        said = [*map(self.reply_tokens, replies)]
        with self.mixed_precision():
            if len(said) > 1 and self.shares_prompts:
                logits = list(self._logits_on_shared_prompt(prompt, said))
            else:
                logits = [self._logits(prompt, tokens) for tokens in said]
        return torch.stack(
            [
                own[: len(tokens)].float().log_softmax(-1)[range(len(tokens)), tokens].sum()
                for own, tokens in zip(logits, said, strict=True)
            ]
        )

    def _logits(self, prompt: Prompt, said: Sequence[int]) -> Tensor:  # (tokens, vocabulary)
        inputs = self.inputs(prompt, said[:-1])
        logits: Tensor = self.model(**inputs, logits_to_keep=len(said), use_cache=False).logits
        return logits[0]

    def _logits_on_shared_prompt(self, prompt: Prompt, said: Sequence[Sequence[int]]) -> Tensor:
        """Run the replies on the prompt's KV cache, (replies, tokens, vocabulary)."""
        read = self.model(**self.inputs(prompt), logits_to_keep=1, use_cache=True)
        read.cache.batch_repeat_interleave(len(said))
        # Padding comes last, so no real token sees it.
        ids = pad_sequence([*map(torch.tensor, said)], batch_first=True).to(self.model.device)
        later = self.model(input_ids=ids, cache=read.cache).logits
        return torch.cat([read.logits.expand(len(said), -1, -1), later], dim=1)

    @contextmanager
    def mixed_precision(self) -> Iterator[None]:
        """Multiply in the base's precision. The adapter's own weights stay in float32."""
        dtype = self.model.dtype
        with (
            torch.autocast(self.model.device.type, dtype, enabled=dtype != torch.float32),
            disable_input_dtype_casting(self.model),
        ):
            yield

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(
            folder, selected_adapters=["default"], save_embedding_layers=False
        )


class TunableEncoder:
    """A copy of a text embedder, to be trained on questions. Its table of tokens stays fixed."""

    def __init__(self, name: str) -> None:
        from sentence_transformers import SentenceTransformer

        options = {"dtype": torch.float32}
        self.model: Any = SentenceTransformer(
            fetch(name), device=hardware.device(), model_kwargs=options
        )
        prefix = getattr(catalogue.text_embedder(name), "query_prefix", "")
        self._prefix = self.model.prompts["query"] = prefix
        layers: Any = self.model.eval()[0]
        layers.auto_model.get_input_embeddings().requires_grad_(False)

    def query(self, text: str) -> Tensor:
        """A unit vector, (width,)."""
        inputs = self.model.preprocess([text], prompt=self._prefix)
        inputs = {
            name: each.to(self.model.device) if torch.is_tensor(each) else each
            for name, each in inputs.items()
        }
        return torch.nn.functional.normalize(self.model(inputs)["sentence_embedding"][0], dim=-1)

    def save(self, folder: Path) -> None:
        self.model.save(str(folder), create_model_card=False)


def require_tunable(name: str, *, pictures: bool = False) -> Any:
    """Refuse a model that can't be trained, without reading its weights. Return its processor."""
    with loading(name, "model to train") as folder:
        config = hf.AutoConfig.from_pretrained(folder)
        sees = hasattr(config, "vision_config")
        processor = (hf.AutoProcessor if sees else hf.AutoTokenizer).from_pretrained(folder)
    if pictures and not sees:
        raise InputError(f"{name} reads only text. Choose a vision model.")
    if config.is_encoder_decoder or not processor.chat_template:
        raise InputError(f"{name} is not a decoder with a chat template. Train another --model.")
    return processor


def _lora(model: Any, share_of_layers: float) -> Any:
    """Adapt the linear maps of the language model's top layers. Any vision encoder stays."""
    count = model.config.get_text_config().num_hidden_layers
    lists = (each for each in model.get_decoder().modules() if type(each) is torch.nn.ModuleList)
    layers = next(each for each in lists if len(each) == count)
    adapted = set(layers[-math.ceil(share_of_layers * count) :].modules())
    names = [
        name
        for name, module in model.named_modules()
        if module in adapted and type(module).__name__ == "Linear"
    ]
    return peft.LoraConfig(
        r=_RANK, lora_alpha=2 * _RANK, target_modules=names, task_type="CAUSAL_LM"
    )
