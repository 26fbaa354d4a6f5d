"""MAD-RAG (Zhao et al., "When RAG Hurts", 2026).

The question stands twice. The first copy has seen only the picture, so its attention is not drawn
to the passages; its attention outputs are mixed into the second copy, which has read them.
"""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from holdgaze.core.errors import InputError
from holdgaze.core.pictures import PictureSources, load_pictures
from holdgaze.core.prompt import SHORT_ANSWER, Kind, Mix, Prompt, Source, Task, dual_prompt
from holdgaze.core.settings import DEFAULT_PICTURE_SIZE
from holdgaze.methods.method import Method
from holdgaze.models.generator import Access


class Mad(Method):
    name = "mad"
    needs = Access.ATTENTION_OUTPUTS

    alpha: float | None = Field(
        None, ge=0, le=1, description="The first question's share. Unset: the `alpha` setting."
    )
    tail: bool = Field(
        False, description="Mix the instruction too, with its closed-book self. The paper does not."
    )

    def prompts(self, task: Task) -> list[Prompt]:
        return [dual_prompt(task, Mix(task.alpha if self.alpha is None else self.alpha, self.tail))]


def dual_question_inputs(
    processor: Any,
    image: PictureSources,
    question: str,
    passages: str | Sequence[str],
    *,
    instruction: str = SHORT_ANSWER,
    picture_size: int = DEFAULT_PICTURE_SIZE,
) -> tuple[Any, tuple[int, int], tuple[int, int]]:
    """Build MAD-RAG's prompt for your own `transformers` model.

    Args:
        processor: The model's processor, or its tokenizer if it reads only text.
        image: A path, bytes or a Pillow image; several of them; or None.
        question: It is written before and after the passages.
        passages: The context, as text.
        instruction: What follows the second question.
        picture_size: The longest side, in pixels, that the model sees.

    Returns:
        `(inputs, first, second)`: the arguments for `model.generate`, and the two questions'
        token spans for `mix_attention`.
    """
    from holdgaze.models import vision
    from holdgaze.models.chat_template import Chat

    chat = Chat(processor)
    pictures = load_pictures(image)
    if pictures and not chat.sees_pictures:
        raise InputError("This is a tokenizer, which takes no picture. Pass the model's processor.")
    if not question.strip():
        raise InputError("The question is empty. Give one.")
    context = [passages] if isinstance(passages, str) else passages
    task = Task(question, pictures, [Source(text) for text in context], instruction)
    pieces = chat.pieces(dual_prompt(task))
    text = "".join(piece.segment.text for piece in pieces)
    inputs = vision.process(processor, text, pictures, picture_size, chat.adds_special_tokens(text))

    # The pictures come first, so their expansion moves both questions by the same amount.
    spans = []
    start = inputs["input_ids"].shape[1] - sum(len(piece.ids) for piece in pieces)
    for piece in pieces:
        if piece.segment.kind is Kind.QUESTION:
            spans.append((start, start + len(piece.ids)))
        start += len(piece.ids)
    return inputs, spans[0], spans[1]
