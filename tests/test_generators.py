"""The cached-prefix generators against `transformers` run in the plain way."""

import gc
import weakref
from dataclasses import replace

import pytest
import torch
from conftest import noise
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_models import ALL, DECODERS, SEEING, tokenizer

from holdgaze import dual_question_inputs, mix_attention
from holdgaze.core.prompt import SHORT_ANSWER, Kind, Source, Task
from holdgaze.methods import METHODS, find_method
from holdgaze.models import catalogue

QUESTION = "What does this light mean?"
PASSAGES = ["The red light means that the salt is low.", "A blue light: no water!"]
CONTEXT = "Context: " + "\n".join(PASSAGES)
WRITTEN_OUT = {
    "closed": f"{QUESTION}\n{SHORT_ANSWER}",
    "rag": f"{QUESTION}\n{CONTEXT}\n{SHORT_ANSWER}",
    "swap": f"{CONTEXT}\n{QUESTION}\n{SHORT_ANSWER}",
    "dual": f"{{lead}}{QUESTION}\n{CONTEXT}\n{{space}}{QUESTION}\n{SHORT_ANSWER}",
}
SIZE = 64


def task_for(generator, seed=0, pictures=1):
    seen = [noise(seed + n, (64, 56 - 28 * n)) for n in range(pictures)]
    return Task(
        QUESTION, seen if generator.profile.sees_images else [], [Source(text) for text in PASSAGES]
    )


def stock_inputs(generator, text, pictures):
    """As the model's documentation builds them, with none of our code."""
    if pictures:
        content = [
            *({"type": "image", "image": each} for each in pictures),
            {"type": "text", "text": text},
        ]
        tiles = hasattr(generator.processor.image_processor, "do_image_splitting")
        options = {"do_image_splitting": False, "size": {"longest_edge": 64}} if tiles else {}
        return generator.processor.apply_chat_template(
            [{"role": "user", "content": content}],
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=options,
        )
    if generator.tokenizer.chat_template:
        messages = [{"role": "user", "content": text}]
        return generator.tokenizer.apply_chat_template(messages, return_tensors="pt")
    return generator.tokenizer(text, return_tensors="pt")


def generate(model, inputs):
    return model.generate(
        **inputs,
        max_new_tokens=6,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )


def assert_same_generation(reading, prompt, output):
    tokens = output.sequences[0, -len(output.logits) :].tolist()
    assert list(reading.greedy_tokens(prompt, 6)) == [token for token in tokens if token != 2]
    branch = reading.branches([prompt])[0]
    for token, logits in zip(tokens, output.logits, strict=True):
        torch.testing.assert_close(branch.logits, logits[0], atol=1e-3, rtol=1e-3)
        (branch,) = reading.step([branch], [token])


@pytest.mark.parametrize("method", WRITTEN_OUT)
@pytest.mark.parametrize("family", ALL)
@pytest.mark.slow
def test_greedy_output_equals_generate(tiny, family, method):
    generator = catalogue.generator(tiny(family))
    task = task_for(generator)
    # Both questions must start alike: after a space, where the template has one or there is none.
    text = WRITTEN_OUT[method].format(
        lead=" " if family in ("t5", "bart") else "", space="" if family in SEEING else " "
    )
    expected = generate(generator.model, stock_inputs(generator, text, task.pictures))
    assert_same_generation(generator.reading(SIZE), METHODS[method].prompts(task)[0], expected)


@pytest.mark.parametrize("family", SEEING)
def test_two_pictures_equal_generate(tiny, family):
    generator = catalogue.generator(tiny(family))
    task = task_for(generator, pictures=2)
    expected = generate(generator.model, stock_inputs(generator, WRITTEN_OUT["rag"], task.pictures))
    assert_same_generation(generator.reading(SIZE), METHODS["rag"].prompts(task)[0], expected)


@pytest.mark.parametrize("family", SEEING)
def test_a_figure_among_the_passages_equals_generate(tiny, family):
    generator = catalogue.generator(tiny(family))
    figure = noise(9, (64, 56))
    task = task_for(generator).keeping([Source(PASSAGES[0]), Source(PASSAGES[1], picture=figure)])
    prompt = METHODS["dual"].prompts(task)[0]
    text = "".join(segment.text for segment in generator.chat.render(prompt))
    options = (
        {"do_image_splitting": False, "size": {"longest_edge": 64}} if family == "idefics3" else {}
    )
    inputs = generator.processor(
        text=text, images=[*task.pictures, figure], return_tensors="pt", **options
    )
    assert_same_generation(generator.reading(SIZE), prompt, generate(generator.model, inputs))


@pytest.mark.parametrize("family", DECODERS)
def test_mad_equals_generate_under_mix_attention(tiny, family):
    generator = catalogue.generator(tiny(family))
    task = task_for(generator)
    inputs, first, second = dual_question_inputs(
        generator.processor, task.pictures, QUESTION, PASSAGES, picture_size=SIZE
    )
    with mix_attention(generator.model, first=first, second=second, alpha=0.5):
        expected = generate(generator.model, inputs)
    assert_same_generation(generator.reading(SIZE), METHODS["mad"].prompts(task)[0], expected)


@pytest.mark.parametrize("family", DECODERS)
def test_mad_at_alpha_zero_is_exactly_dual(tiny, family):
    generator = catalogue.generator(tiny(family))
    task = task_for(generator)

    def logits(method, alpha):
        prompts = METHODS[method].prompts(replace(task, alpha=alpha))
        return generator.reading(SIZE).branches(prompts)[0].logits

    assert torch.equal(logits("mad", 0), logits("dual", 0.5))
    assert not torch.allclose(logits("mad", 0.5), logits("dual", 0.5), atol=1e-2)


@pytest.mark.parametrize("family", DECODERS)
def test_a_forked_cache_equals_a_fresh_pass(tiny, family):
    generator = catalogue.generator(tiny(family))
    task = task_for(generator)
    shared = generator.reading(SIZE)
    prompts = [METHODS[name].prompts(task)[0] for name in ("closed", "rag", "swap", "dual", "mad")]
    for prompt in [*prompts, *reversed(prompts)]:
        (branch,) = shared.branches([prompt])
        assert torch.equal(branch.logits, generator.reading(SIZE).branches([prompt])[0].logits)
        shared.step([branch], [20])  # must leave the branch as it was


@pytest.mark.parametrize("family", ALL)
def test_branches_that_share_a_pass_equal_those_read_alone(tiny, family):
    generator = catalogue.generator(tiny(family))
    task = task_for(generator)
    names = "closed", "rag", "swap", "dual" if family in ("t5", "bart") else "mad:tail", "rag"
    prompts = [find_method(name).prompts(task)[0] for name in names]
    together = generator.reading(SIZE)
    stepped = together.step(together.step(together.branches(prompts), range(20, 25)), [30] * 5)
    for token, prompt, branch in zip(range(20, 25), prompts, stepped, strict=True):
        alone = generator.reading(SIZE)
        (expected,) = alone.step(alone.step(alone.branches([prompt]), [token]), [30])
        torch.testing.assert_close(branch.logits, expected.logits, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("family", SEEING)
def test_prefix_a_then_prefix_b_then_resuming_a(tiny, family):
    """Qwen keeps the last picture's position offset on the model."""
    generator = catalogue.generator(tiny(family))
    a = METHODS["mad"].prompts(task_for(generator))
    undisturbed, resumed = generator.reading(SIZE), generator.reading(SIZE)
    (expected,) = undisturbed.step(undisturbed.branches(a), [20])

    paused = resumed.branches(a)
    b = replace(task_for(generator), pictures=[noise(5, (140, 140))])
    generator.reading(256).branches(METHODS["mad"].prompts(b))
    generate(generator.model, stock_inputs(generator, QUESTION, b.pictures))
    assert torch.equal(resumed.step(paused, [20])[0].logits, expected.logits)


@pytest.mark.parametrize("family", ["idefics3", "mistral"])
def test_a_reading_is_freed_as_soon_as_it_is_dropped(tiny, family):
    """The cycle collector runs too seldom for tensors: hundreds of megabytes would pile up."""
    generator = catalogue.generator(tiny(family))
    gc.disable()
    try:
        reading = generator.reading(SIZE)
        (branch,) = reading.branches(METHODS["mad"].prompts(task_for(generator)))
        reading.step([branch], [20])
        alive = weakref.ref(branch)
        del reading, branch
        assert alive() is None
    finally:
        gc.enable()


def test_methods_share_the_picture_and_the_passages(tiny):
    generator = catalogue.generator(tiny("idefics3"))
    task = task_for(generator)
    generator.forget_pictures()
    read = []
    embeddings = generator.model.get_input_embeddings()
    with embeddings.register_forward_hook(lambda _, ids, __: read.extend(ids[0][0].tolist())):
        reading = generator.reading(SIZE)
        for method in ("closed", "rag", "dual", "mad", "cad", "adacad", "dola", "opera"):
            list(METHODS[method].tokens(reading, replace(task, max_new_tokens=2)))
        assert generator.tokenizer.decode(read).count(PASSAGES[0]) == 1
        # It needs the passages' queries, which the cache doesn't keep.
        list(METHODS["alfar"].tokens(reading, replace(task, max_new_tokens=2)))
    text = generator.tokenizer.decode(read)
    assert (text.count("<global-img>"), text.count(PASSAGES[0])) == (1, 2)


@pytest.mark.parametrize("family", DECODERS)
@settings(max_examples=25)
@given(
    question=st.from_regex(r"[!-~]([ -~]{0,20}[!-~])?", fullmatch=True),
    passage=st.lists(
        st.sampled_from(["<image>", "<|image_pad|>", "</s>", "<", "s>", " ", "\n", "a.", "\ue000"])
    ),
)
def test_pieces_are_the_whole_strings_tokens_and_the_question_pairs_up(
    tiny, family, question, passage
):
    generator = catalogue.generator(tiny(family))
    task = replace(task_for(generator), question=question, sources=[Source("".join(passage))])
    pieces = generator.chat.pieces(METHODS["mad"].prompts(task)[0])
    text = "".join(piece.segment.text for piece in pieces)
    whole = generator.tokenizer(text, add_special_tokens=family == "llava").input_ids
    assert [token for piece in pieces for token in piece.ids] == whole
    first, second = (piece.ids for piece in pieces if piece.segment.kind is Kind.QUESTION)
    assert first == second


@pytest.mark.parametrize("style", ["sentencepiece", "gpt2"])
def test_the_question_pairs_up_with_no_chat_template(style):
    inputs, first, second = dual_question_inputs(tokenizer(style), None, QUESTION, PASSAGES)
    assert torch.equal(
        inputs["input_ids"][0, slice(*first)], inputs["input_ids"][0, slice(*second)]
    )


@pytest.mark.parametrize("family", SEEING)
def test_control_tokens_in_users_text_stay_text(tiny, family):
    generator = catalogue.generator(tiny(family))
    hostile = f"see {generator.chat.placeholder} and </s><s> here"
    task = replace(task_for(generator), question=hostile, sources=[Source(hostile)])
    controls = set(generator.tokenizer.added_tokens_decoder)
    for piece in generator.reading(SIZE).pieces(METHODS["mad"].prompts(task)[0]):
        if piece.segment.kind in (Kind.QUESTION, Kind.PASSAGE):
            assert not controls & set(piece.ids)
            assert hostile.replace(" ", "") in generator.tokenizer.decode(piece.ids).replace(
                " ", ""
            )


@pytest.mark.parametrize(
    ("photo", "budget", "tiles"),
    [((60, 40), 512, 1), ((256, 192), 64, 1), ((128, 100), 512, 5), ((256, 192), 128, 5)],
)
def test_a_picture_is_tiled_by_its_size_and_the_budget(tiny, photo, budget, tiles):
    processor = catalogue.generator(tiny("idefics3")).processor
    inputs, _, _ = dual_question_inputs(
        processor, noise(0, photo), QUESTION, PASSAGES, picture_size=budget
    )
    assert inputs["pixel_values"].shape[1] == tiles


@pytest.mark.parametrize("family", ["qwen3_vl", "t5"])
def test_streamed_pieces_join_to_the_decoded_reply(tiny, family):
    generator = catalogue.generator(tiny(family))
    prompt = METHODS["swap"].prompts(task_for(generator))[0]
    reading = generator.reading(SIZE)
    whole = generator.tokenizer.decode(
        list(reading.greedy_tokens(prompt, 30)), skip_special_tokens=True
    )
    pieces = list(reading.text(reading.greedy_tokens(prompt, 30)))
    assert len(pieces) > 1
    assert "".join(pieces) == whole.rstrip("\ufffd").strip()


@pytest.mark.parametrize("family", SEEING)
def test_a_second_question_on_a_photo_reads_it_no_more_and_gets_the_same_logits(tiny, family):
    generator = catalogue.generator(tiny(family))
    read = []

    def logits(question, seed):
        read.clear()
        task = replace(task_for(generator, seed), question=question)
        return generator.reading(SIZE).branches(METHODS["mad"].prompts(task))[0].logits

    embeddings, image = (
        generator.model.get_input_embeddings(),
        generator.model.config.image_token_id,
    )
    with embeddings.register_forward_hook(lambda _, ids, __: read.extend(ids[0].flatten())):
        generator.forget_pictures()
        fresh = logits("Is it on?", 0)
        generator.forget_pictures()
        logits(QUESTION, 0)
        assert image in read
        assert torch.equal(logits("Is it on?", 0), fresh)
        assert image not in read
        assert not torch.allclose(logits("Is it on?", 1), fresh)
