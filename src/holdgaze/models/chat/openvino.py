"""An LLM with 8-bit weights on OpenVINO GenAI, the quickest engine that we found for x86 CPUs."""

import json
import math
import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from holdgaze.core.adapters import WEIGHTS
from holdgaze.models import hardware
from holdgaze.models.chat.batching import Batcher
from holdgaze.models.chat.local import LocalChatModel, Tokens
from holdgaze.models.chat.protocol import Message, Request
from holdgaze.models.generator import probabilities_of_words
from holdgaze.models.hub import stamp
from holdgaze.models.profile import Profile

# transformers' own tag, which marks the assistant's part for training.
_GENERATION_TAG = re.compile(r"(?<=\{%)(-? *)(end)?generation(?= *-?%\})")


class OpenVino(LocalChatModel):
    """`folder` is what `models.openvino.convert` wrote. It loads while the caller goes on."""

    def __init__(self, name: str, folder: Path, window: int, adapter: Path | None = None) -> None:
        about = json.loads((folder / "holdgaze.json").read_bytes())
        self.name, self.engine = name, f"OpenVINO {folder.name} {adapter and stamp(adapter)}"
        self.profile = Profile(
            window=min(window, about["window"]),
            parameters=about["parameters"],
            prefills_slowly=True,
            has_logprobs=True,
        )
        self._stop_ids, self._special_tokens = about["stop_ids"], about["special_tokens"]
        self._batcher = Batcher(
            folder=str(folder),
            window=self.profile.window,
            threads=hardware.cores(),
            lora=adapter and lora_of(adapter),
        )
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._template = _compiled(about["chat_template"])

    def render(self, messages: Sequence[Message]) -> str:
        options = {"add_generation_prompt": True, "enable_thinking": False}
        return str(self._template.render(messages=messages, **options, **self._special_tokens))

    def encode(self, text: str, *, is_prompt: bool = False) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(ids))

    def whole_tokens(self, text: str) -> Iterable[str]:
        added = self._tokenizer.get_added_tokens_decoder()
        return [added[id].content for id in self.encode(text) if id in added]

    def generate(self, prompt: Sequence[int], request: Request) -> Generator[Tokens, None, None]:
        held_to = {"json_schema": json.dumps(request.schema)} if request.schema else None
        outputs = self._batcher.generate(
            prompt, held_to, max_new_tokens=request.max_tokens, stop_token_ids={*self._stop_ids}
        )
        with closing(outputs):
            for output in outputs:
                ids = [id for id in output.ids if id not in self._stop_ids]
                if len(ids) < len(output.ids):
                    yield Tokens(ids, "stop")
                    return
                yield Tokens(ids)
        yield Tokens([], "length")

    def probabilities(self, messages: Sequence[Message], words: Sequence[str]) -> list[float]:
        """Hold the reply to each word in turn, since the engine gives only a chosen token's.

        That is its probability before the mask. The prefix cache makes each word cost one step.
        """
        prompt, firsts = self.prompt_ids(messages), {}
        for word in words:
            spellings = "|".join(map(re.escape, (word, word.capitalize(), word.upper())))
            held_to = {"regex": f" ?({spellings})"}
            (output,) = self._batcher.generate(prompt, held_to, max_new_tokens=1, logprobs=1)
            firsts[self.decode(output.ids)] = math.exp(output.log_probabilities[0])
        return probabilities_of_words([*firsts.items()], words)


def lora_of(adapter: Path) -> tuple[str, float]:
    """Give the file, and the factor on its update, which PEFT keeps beside it."""
    config = json.loads((adapter / "adapter_config.json").read_bytes())
    return str(adapter / WEIGHTS), config["lora_alpha"] / config["r"]


def _compiled(template: str) -> Any:
    """Compile it as transformers does."""
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    jinja.globals["strftime_now"] = lambda form: datetime.now().strftime(form)
    return jinja.from_string(
        _GENERATION_TAG.sub(lambda tag: tag[1] + ("endif" if tag[2] else "if true"), template)
    )
