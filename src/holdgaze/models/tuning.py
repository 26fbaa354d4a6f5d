"""A model as TRL and PEFT take it, with the prompts that answering builds."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import peft
import torch
import transformers as hf
from sentence_transformers import SentenceTransformer
from torch import Tensor

from holdgaze.core.errors import InputError
from holdgaze.core.pictures import Picture
from holdgaze.core.prompt import Kind, Prompt, Segment
from holdgaze.models import catalogue, hardware, vision
from holdgaze.models.chat_template import Chat
from holdgaze.models.features import remember_pictures
from holdgaze.models.hub import fetch, loading
from holdgaze.models.precision import dtype_for

_RANK = 16


class Tunable:
    """A decoder with a LoRA adapter: a new one, or that in the folder `adapter`."""

    def __init__(self, name: str, adapter: Path | None, picture_size: int) -> None:
        with loading(name, "model to train") as folder:
            config = hf.AutoConfig.from_pretrained(folder)
            sees = hasattr(config, "vision_config")
            kind: Any = hf.AutoModelForImageTextToText if sees else hf.AutoModelForCausalLM
            base = kind.from_pretrained(folder, dtype=dtype_for(folder))
            self.processor = (hf.AutoProcessor if sees else hf.AutoTokenizer).from_pretrained(
                folder
            )
        self.chat, self._picture_size = Chat(self.processor), picture_size
        remember_pictures(base, name)
        if adapter:
            self.model: Any = peft.PeftModel.from_pretrained(base, adapter, is_trainable=True)
        else:
            hf.set_seed(0)
            self.model = peft.get_peft_model(base, _lora(base))
        self.model.peft_config["default"].base_model_name_or_path = name
        # TRL calls the processor itself, so the picture budget goes into its defaults.
        images: Any = getattr(self.processor, "image_processor", None)
        if tile := getattr(images, "max_image_size", None):
            images.do_image_splitting = picture_size > tile["longest_edge"]
            images.size.longest_edge = picture_size

    def inputs(self, text: str, pictures: Sequence[Picture], said: Sequence[int]) -> Any:
        """For a forward pass over a message of `user_text`'s, and the start of its reply."""
        shown = [Segment(Kind.PICTURE, picture=each) for each in pictures]
        prompt = self.chat.render([*shown, Segment(Kind.INSTRUCTION, text)])
        whole = "".join(segment.text for segment in prompt)
        adds = self.chat.adds_special_tokens(whole)
        inputs = vision.process(self.processor, whole, pictures, self._picture_size, adds)
        for name in inputs.keys() & set(vision.PER_TOKEN_INPUTS):
            more = said if name == "input_ids" else [name == "attention_mask"] * len(said)
            inputs[name] = torch.cat([inputs[name], inputs[name].new_tensor([more])], dim=1)
        return inputs.to(self.model.device)

    def reply_tokens(self, reply: str) -> list[int]:
        """As the chat template writes it after a prompt, up to the token that ends it."""

        def turn(role: str, text: str) -> dict[str, Any]:
            content = [{"type": "text", "text": text}] if self.chat.sees_pictures else text
            return {"role": role, "content": content}

        asked, said = turn("user", "?"), turn("assistant", self.chat.inert(reply))
        render = partial(self.processor.apply_chat_template, tokenize=False, enable_thinking=False)
        opening, whole = render([asked], add_generation_prompt=True), str(render([asked, said]))
        tokens = self.chat.tokenizer.encode(
            whole[len(opening) :].rstrip(), add_special_tokens=False
        )
        return list(tokens)

    def log_probs(self, prompt: Prompt, reply: str) -> Tensor:
        """Of each token of the reply, and of its end, (tokens,)."""
        tokenizer = self.chat.tokenizer
        asked = [token for piece in self.chat.pieces(prompt) for token in piece.ids]
        said = [
            *tokenizer.encode(self.chat.inert(reply), add_special_tokens=False),
            tokenizer.eos_token_id,
        ]
        ids = torch.tensor([asked + said[:-1]], device=self.model.device)
        logits = self.model(input_ids=ids, logits_to_keep=len(said), use_cache=False).logits[0]
        log_probs: Tensor = logits.float().log_softmax(-1)[range(len(said)), said]
        return log_probs

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(
            folder, selected_adapters=["default"], save_embedding_layers=False
        )


class TunableEncoder:
    """A copy of a text embedder, to be trained on questions. Its table of tokens stays fixed."""

    def __init__(self, name: str) -> None:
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


def require_tunable(name: str, generator: Any) -> None:
    if not (hasattr(generator, "processor") and generator.processor.chat_template):
        raise InputError(f"{name} is not a decoder with a chat template. Train another --model.")


def user_text(chat: Chat, prompt: Prompt) -> str:
    """The text of the message that `chat` makes of a prompt whose pictures come first."""
    pictures = sum(segment.kind is Kind.PICTURE for segment in prompt)
    return "".join(segment.text for segment in chat.render(prompt)[1 + 2 * pictures : -1])


def _lora(model: Any) -> Any:
    """On the language model's linear layers. The eyes stay as they are."""
    language = set(model.get_decoder().modules())
    names = [
        name
        for name, module in model.named_modules()
        if module in language and type(module).__name__ == "Linear"
    ]
    return peft.LoraConfig(
        r=_RANK, lora_alpha=2 * _RANK, target_modules=names, task_type="CAUSAL_LM"
    )
