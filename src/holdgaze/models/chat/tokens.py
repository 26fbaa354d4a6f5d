"""Tokens, for a model whose tokenizer is not at hand."""

import base64
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from PIL import Image

# Words are cheap. Many tokenizers spend a token on each digit and mark, and on the space before it.
_RUNS = re.compile(
    r"(?P<word> ?(?<![A-Za-z0-9])[A-Z]?[a-z]+(?![A-Za-z0-9]))|(?P<spaces>  +)|(?s:.)"
)
_LETTERS_A_TOKEN, _SPACES_A_TOKEN = 2.5, 4
_BYTES_A_TOKEN = 1.5  # outside ASCII
_TEMPLATE_TOKENS = 16  # for each message
_PIXELS_A_TOKEN = 28 * 28  # Qwen's, which spends the most
# The control tokens of the common chat templates: any with a bar, and these.
_CONTROL = re.compile(
    r"<(?=[|｜]|\w+\|>|/?(?:s|[be]os|think|image|img|(?:start|end)_of_\w+|im_(?:start|end)"
    r"|tool_(?:call|response)s?)>)"
    r"|\[(?=/?(?:INST|IMG|THINK|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_(?:CALLS|RESULTS))\])"
)


def estimated_tokens(text: str) -> int:
    """Err on the high side, since Ollama cuts a prompt that is too long without a word."""

    def tokens(run: re.Match[str]) -> float:
        if run["word"]:
            return max(len(run["word"].lstrip()) / _LETTERS_A_TOKEN, 1)
        if run["spaces"]:
            return 1 + len(run["spaces"]) / _SPACES_A_TOKEN
        return max(len(run[0].encode(errors="replace")) / _BYTES_A_TOKEN, 1)

    return math.ceil(sum(map(tokens, _RUNS.finditer(text))))


def estimated_prompt_tokens(messages: Sequence[Mapping[str, Any]]) -> int:
    parts = (part for message in messages for part in _parts(message))
    return _TEMPLATE_TOKENS * len(messages) + sum(
        estimated_tokens(part["text"]) if "text" in part else _picture_tokens(part)
        for part in parts
    )


def without_known_controls(message: Mapping[str, Any]) -> dict[str, Any]:
    """Break up control tokens, which a server would obey even in a document's text."""
    parts = [
        part | {"text": _CONTROL.sub(r"\g<0> ", part["text"])} if "text" in part else part
        for part in _parts(message)
    ]
    return {
        **message,
        "content": parts[0]["text"] if isinstance(message["content"], str) else parts,
    }


def _parts(message: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    content = message["content"]
    yield from [{"text": content}] if isinstance(content, str) else content


def _picture_tokens(part: Mapping[str, Any]) -> int:
    with Image.open(
        io.BytesIO(base64.b64decode(part["image_url"]["url"].split(",")[1]))
    ) as picture:
        return math.ceil(picture.width * picture.height / _PIXELS_A_TOKEN)
