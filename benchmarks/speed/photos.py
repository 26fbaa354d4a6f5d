"""Warm answers to the first questions of DATA/entities, searched among those questions' passages.

Each timed answer starts with nothing kept of its photo, unless it is the second question.
"""

import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

from shared import interval
from stock import Stock
from timing import VISION_MODEL, cells, row, seconds, speed_up

from holdgaze import Assistant, Hit, Index, Settings
from holdgaze.answer.records import Plan
from holdgaze.core.pictures import load_picture
from holdgaze.core.settings import override
from holdgaze.evaluate.corpus import GivenPassages
from holdgaze.evaluate.datasets import Question, load_dataset
from holdgaze.evaluate.metrics import contains
from holdgaze.methods import find_method
from holdgaze.methods.generation import Generation
from holdgaze.models import catalogue
from holdgaze.models.bundle import Models

QUESTIONS = 6
ANOTHER = "What is it called?"
FOUR = ("closed", "rag", "dual", "mad")


def afresh(question: Question, hits: list[Hit], settings: Settings, *names: str) -> Generation:
    """Answer by these methods."""
    catalogue.generator(VISION_MODEL).forget_pictures()
    methods = [*map(find_method, names)]
    generation = Generation(
        Plan.as_asked(question.question, [load_picture(question.image)]),
        hits,
        methods,
        Models(settings),
    )
    for method in methods:
        "".join(generation.reply(generation.fit(method)))
    return generation


def user_text(chat, prompt) -> str:
    """Give the text of the message that `chat` makes of a prompt whose one picture comes first."""
    return "".join(segment.text for segment in chat.render(prompt)[3:-1])


def against_stock(question: Question, assistant: Assistant, stock: Stock) -> dict[str, float]:
    settings, photo = assistant.settings, load_picture(question.image)
    catalogue.generator(VISION_MODEL).forget_pictures()
    answer = assistant.ask(question.question, image=photo)
    twin = photo.copy()
    twin.paste("black", (0, 0, 4, 4))  # so that only `ANOTHER` has seen it
    assistant.ask(ANOTHER, image=twin)
    figures = {"ask": answer.seconds, "again": assistant.ask(question.question, image=twin).seconds}
    hits = answer.passages[:1] if answer.abstained else answer.passages
    figures["alone"] = seconds(afresh, question, hits, settings, "mad")

    swap, replies = find_method("swap"), []
    figures["swap"] = seconds(afresh, question, hits, settings, "swap")
    generation = Generation(
        Plan.as_asked(question.question, [photo]), hits, [swap], Models(settings)
    )
    (prompt,) = swap.prompts(generation.fit(swap).task)
    text, limit = (
        user_text(generation.reading.generator.chat, prompt),
        generation.task.max_new_tokens,
    )
    written = list(generation.reading.greedy_tokens(prompt, limit))
    one_tile = {"do_image_splitting": False, "size": {"longest_edge": max(photo.size)}}
    assert stock.inputs(text, photo, **one_tile).input_ids.shape[1] == generation.reading.length(
        prompt
    )
    tokens = min(len(written) + 1, limit)  # its end is a token too
    figures["same"] = seconds(
        lambda: stock.reply(stock.inputs(text, photo, **one_tile), tokens, tokens)
    )
    figures["stock"] = seconds(
        lambda: replies.append(stock.reply(stock.inputs(text, photo), limit))
    )
    figures["stock's score"] = contains(replies[0], question.answers)
    figures["score"] = contains("".join(generation.reading.text(written)), question.answers)
    return figures


def by_method(question: Question, hits: list[Hit], settings: Settings) -> dict[str, float]:
    timed = partial(seconds, afresh, question, hits, override(settings, style="phrase"))
    return {"rag": timed("rag"), "mad": timed("mad"), "four": timed(*FOUR)}


if __name__ == "__main__":
    dataset = load_dataset(Path(sys.argv[1], "entities"), limit=QUESTIONS + 1)
    *questions, warm_up = dataset.questions
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for id in {id for each in dataset.questions for id in each.given("mixed")}:
            item = dataset.corpus[id]
            Path(scratch, f"{id}.md").write_text(f"# {item.title}\n{item.text}")
        index = Index(Path(scratch, ".index"))
        index.sync(scratch)
        assistant, stock = Assistant(index, model=VISION_MODEL), Stock()
        assistant.ask(warm_up.question, image=warm_up.image)
        stock.reply(stock.inputs("?", load_picture(warm_up.image), do_image_splitting=False), 2)
        (default := Assistant(index)).ask(warm_up.question, image=warm_up.image)
        given = GivenPassages(dataset, assistant.settings)
        for question in questions:
            figures = against_stock(question, assistant, stock)
            (unseen := load_picture(question.image)).paste("black", (0, 0, 6, 6))
            catalogue.generator(VISION_MODEL).forget_pictures()
            figures["default"] = default.ask(question.question, image=unseen).seconds
            figures |= by_method(question, given.unscored(question.given("mixed")), index.settings)
            for name, value in figures.items():
                times[name].append(value)

    speed_up("`mad` against the stock recipe, on the same passages", times["alone"], times["stock"])
    speed_up("the whole of `ask`, with search and verification", times["ask"], times["stock"])
    speed_up("the same by default, where the LLM writes", times["default"], times["stock"])
    speed_up("the same pixels and tokens", times["swap"], times["same"])
    scores = (interval(times[name]) for name in ("score", "stock's score"))
    cells("right answers to one prompt, %", QUESTIONS, *scores, "")
    row("`mad` against `rag`", times["mad"], times["rag"])
    row("`closed`, `rag`, `dual` and `mad` against `rag`", times["four"], times["rag"])
    row(
        "`ask` as the second question on its photo, against as the first",
        times["again"],
        times["ask"],
    )
