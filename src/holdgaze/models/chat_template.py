"""From a prompt's segments to tokens, inside the model's own chat template."""

import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, groupby
from typing import Any

from jinja2 import TemplateError

from holdgaze.core.prompt import Kind, Prompt, Segment

# Stands for our text while the template is rendered. Templates trim white space, so it isn't any.
_SLOT = "\ue000"


@dataclass(frozen=True)
class Piece:
    """A segment's tokens. A picture has only its placeholder here."""

    segment: Segment
    ids: tuple[int, ...]


class Chat:
    """Lays prompts out for one model. `processor` is a tokenizer if the model reads only text."""

    def __init__(self, processor: Any) -> None:
        self._processor = processor
        self.tokenizer = getattr(processor, "tokenizer", processor)
        self.sees_pictures = hasattr(processor, "image_processor")
        controls = [
            re.escape(token.content)
            for token in self.tokenizer.added_tokens_decoder.values()
            if token.special or re.fullmatch(r"<.+>|\[.+\]", token.content)
        ]
        self._controls = re.compile("|".join(controls) or "(?!)")

    def inert(self, text: str) -> str:
        """Break up control tokens, so that `<image>` in a document stays text.

        The change is made in the text itself, so it holds for any code that tokenises the string.
        """
        return self._controls.sub(lambda control: f"{control[0][0]} {control[0][1:]}", text)

    def render(self, prompt: Prompt) -> Prompt:
        """Add the template's segments. The texts of the result, joined, are the model's input."""
        prompt = [replace(segment, text=self.inert(segment.text)) for segment in prompt]
        if prompt[0].kind is Kind.SYSTEM and self._with_system_turn:
            system = replace(prompt[0], text=prompt[0].text.strip())
            runs, template = [[system], prompt[1:]], self._with_system_turn
        else:
            by_kind = groupby(prompt, lambda segment: segment.kind is not Kind.PICTURE)
            runs, template = [[*run] for is_text, run in by_kind if is_text], self._template(prompt)
        pictures = (segment for segment in prompt if segment.kind is Kind.PICTURE)
        rendered: Prompt = []
        for scaffold, run in zip(template.split(_SLOT), [*runs, []], strict=True):
            first, *rest = scaffold.split(self.placeholder) if self.sees_pictures else [scaffold]
            rendered.append(Segment(Kind.TEMPLATE, first))
            for text in rest:
                rendered.append(replace(next(pictures), text=self.placeholder))
                rendered.append(Segment(Kind.TEMPLATE, text))
            rendered += run
        return _with_matching_questions(rendered)

    def pieces(self, prompt: Prompt) -> list[Piece]:
        """Tokenise the whole input once, and cut it where the segments meet.

        Tokenising each segment alone would give other tokens than the model was trained on
        wherever one spans a boundary, as " What" and Qwen's "?\\n" do.
        """
        segments = self.render(prompt)
        text = "".join(segment.text for segment in segments)
        ends = list(accumulate(len(segment.text) for segment in segments))
        encoding = self.tokenizer(
            text,
            add_special_tokens=self.adds_special_tokens(text),
            return_offsets_mapping=True,
            verbose=False,
        )
        ids: list[list[int]] = [[] for _ in segments]
        owner = 0
        for token, (start, end) in zip(encoding.input_ids, encoding.offset_mapping, strict=True):
            if word := text[start:end].lstrip(" "):
                owner = bisect_right(ends, end - len(word))  # a leading space goes with its word
            elif start < end:
                owner = bisect_right(ends, start)
            ids[owner].append(token)
        return [Piece(segment, tuple(own)) for segment, own in zip(segments, ids, strict=True)]

    @property
    def placeholder(self) -> str:
        return str(self._processor.image_token)

    def adds_special_tokens(self, text: str) -> bool:
        """As `apply_chat_template` decides it: a processor adds a start token that is missing."""
        if not self._processor.chat_template:
            return True
        start = self.tokenizer.bos_token
        return self.sees_pictures and not (start and text.startswith(start))

    def _template(self, prompt: Prompt) -> str:
        parts: list[dict[str, str]] = []
        for is_picture, run in groupby(prompt, lambda segment: segment.kind is Kind.PICTURE):
            parts += (
                [{"type": "image"} for _ in run]
                if is_picture
                else [{"type": "text", "text": _SLOT}]
            )
        if not self._processor.chat_template:
            return "".join(part.get("text") or self.placeholder for part in parts)
        return self._apply([{"role": "user", "content": parts if self.sees_pictures else _SLOT}])

    @cached_property
    def _with_system_turn(self) -> str | None:
        """The layout that the engines give a text model, unless its template has no such turn."""
        if self.sees_pictures or not self._processor.chat_template:
            return None
        try:
            layout = self._apply([{"role": role, "content": _SLOT} for role in ("system", "user")])
        except TemplateError:
            return None
        return layout if layout.count(_SLOT) == 2 else None

    def _apply(self, messages: list[dict[str, Any]]) -> str:
        template = self._processor.chat_template
        # Models that can think aloud would spend the answer's tokens on it.
        options = {"enable_thinking": False} if "enable_thinking" in str(template) else {}
        return str(
            self._processor.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, **options
            )
        )


def _with_matching_questions(segments: Prompt) -> Prompt:
    """If a space comes before the first question, put one before its repeat: same tokens twice."""
    places = [at for at, segment in enumerate(segments) if segment.kind is Kind.QUESTION]
    if len(places) == 2:
        before = "".join(segment.text for segment in segments[: places[0]])
        if not before or before.endswith(" "):
            segments.insert(places[1], Segment(Kind.TEMPLATE, " "))
        if not before:  # with no template, SentencePiece would add this space by itself
            segments.insert(places[0], Segment(Kind.TEMPLATE, " "))
    return segments
