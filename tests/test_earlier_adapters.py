"""Adapters of formats 1 and 2, which select passages by digits and by verdicts."""

import json
from functools import partial
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from holdgaze import Settings
from holdgaze.answer.records import Plan
from holdgaze.core.adapters import Reply
from holdgaze.core.records import Hit
from holdgaze.methods import judge
from holdgaze.methods.generation import Generation
from holdgaze.methods.swap import Swap
from holdgaze.models.bundle import Models
from holdgaze.models.tuning import Tunable

pytestmark = pytest.mark.slow
TEXTS = ["The blue light means rinse.", "The red light means salt.", "The door is shut."]


def generation_for(base, format, texts=TEXTS, **reply_format):
    Tunable(base, None, 512).save(Path("old"))
    card = {"base_model": base, "stage": "sft", "passage_encoder": None, "format": format}
    card["reply_format"] = {"passages": 3, "reasons": False, **reply_format}
    Path("old/holdgaze.json").write_text(json.dumps(card))
    hits = [Hit(id=text, path=text, text=text, score=1) for text in texts]
    plan, models = Plan.as_asked("What does the red light mean?"), Models(Settings(adapter="old"))
    return Generation(plan, hits, [Swap()], models, is_fixed=True)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12, unique=True))
def test_scores_keep_the_verdicts_order_and_the_best_stands_alone(verdicts):
    scores = [score for _, score in sorted(zip(verdicts, judge.scores(verdicts), strict=True))]
    assert scores == sorted(scores)
    assert scores.count(scores[-1]) == 1
    assert set(scores) <= set(range(10))


@pytest.mark.parametrize("gap", [" ", "\n", "\n\n"])
def test_a_reply_is_read_however_its_lines_are_parted(gap):
    assert Reply.parse(f"Scores: 590{gap}Answer: salt", 3) == Reply("salt", [5, 9, 0])


def test_format_2_answers_from_the_passages_it_judges_best_in_whatever_order(tiny, monkeypatch):
    said = dict(zip(TEXTS, [0.6, 0.9, 0.1], strict=True))
    monkeypatch.setattr(judge, "verdict", lambda _, __, source: said[source.text])
    for step in (1, -1):
        generation = generation_for(tiny("llama"), 2, TEXTS[::step], reads=2)
        assert [hit.text for hit in generation.fit(Swap()).passages] == [TEXTS[1], TEXTS[0]]
        assert generation.relevance(Swap()) == [5, 8, 1][::step]


def test_format_2_reasons_before_its_answer():
    reply = Reply.parse("Reasoning: It says so.\nAnswer: salt", 3)
    assert (reply.answer, reply.reasoning) == ("salt", "It says so.")


def test_format_1_scores_in_its_reply(tiny):
    generation = generation_for(tiny("llama"), 1)
    fitted = generation.fit(Swap())
    prompt = "".join(each.text for each in Swap().prompts(fitted.task)[0])
    assert "[3] The door is shut." in prompt
    assert prompt.endswith("Score each passage from 0 to 9, then answer in a word or phrase.")
    generation.reading.reply = lambda *_: iter(["Scores: 190\nAnswer: salt"])
    assert [*generation.reply(fitted)] == ["salt"]
    assert generation.relevance(Swap()) == [1, 9, 0]


def test_a_model_that_loses_count_is_stopped_at_the_last_passage(tiny):
    generation = generation_for(tiny("llama"), 1)
    reading, tokenizer = generation.reading, generation.reading.generator.tokenizer
    encode = partial(tokenizer.encode, add_special_tokens=False)

    def written():
        opening = iter(encode("Scores: "))

        def zeros_for_ever(branches):
            scores = torch.zeros_like(branches[0].logits)
            scores[encode("\n")[-1]], scores[next(opening, encode("0")[-1])] = 1, 2
            return scores

        branches = reading.branches(Swap().prompts(generation.task))
        return tokenizer.decode(list(reading.decode(branches, zeros_for_ever, 16)))

    assert written().startswith("Scores: 0000")
    generation.keep_to_format(generation.task)
    assert written().startswith("Scores: 000\n")
