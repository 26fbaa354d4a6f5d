"""A warm answer about a photo: holdgaze, search included, against the stock transformers recipe.

    uv run python benchmarks/answer_speed.py

Both use the same weights, photo, passages and instruction. The stock recipe is the model card's:
the processor's defaults, then `generate`. It is handed the passages, so it pays for no search.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from shared import hardware, peak_gb

import holdgaze
from holdgaze.models import catalogue
from holdgaze.pictures import load_picture
from holdgaze.prompt import SENTENCE_FROM_CONTEXT

EXAMPLES = Path(__file__).parent.parent / "examples"
PHOTO = EXAMPLES / "panel.jpg"
QUESTION = "What should I do about this?"
RUNS = 3


def stock(answer: holdgaze.Answer) -> str:
    generator = catalogue.generator(answer.model)
    context = "\n".join(hit.text for hit in answer.passages)
    content = [
        {"type": "image", "image": load_picture(PHOTO)},
        {"type": "text", "text": f"Context: {context}\n{QUESTION}\n{SENTENCE_FROM_CONTEXT}"},
    ]
    inputs = generator.processor.apply_chat_template(
        [{"role": "user", "content": content}],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    ).to(generator.model.device)
    tokens = generator.model.generate(**inputs, max_new_tokens=128, do_sample=False)
    return generator.tokenizer.decode(
        tokens[0, inputs.input_ids.shape[1] :], skip_special_tokens=True
    )


def timed(name: str, answer: Callable[[], object]) -> float:
    seconds = []
    for _ in range(RUNS):
        started = time.perf_counter()
        text = str(answer()).strip()
        seconds.append(time.perf_counter() - started)
    middle = statistics.median(seconds)
    print(f"{name}: {middle:.1f} s ({min(seconds):.1f} to {max(seconds):.1f}, {RUNS} runs): {text}")
    return middle


if __name__ == "__main__":
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        index = holdgaze.Index(scratch)
        index.sync(EXAMPLES / "manuals")
        assistant = holdgaze.Assistant(index)
        warm_up = assistant.ask(QUESTION, image=PHOTO)
        ours = timed("holdgaze", lambda: assistant.ask(QUESTION, image=PHOTO))
    print(f"peak memory so far, indexing included: {peak_gb():.1f} GB")
    print(f"ratio: {ours / timed('stock', lambda: stock(warm_up)):.3f}")
