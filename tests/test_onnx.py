"""The encoders on ONNX Runtime give what transformers and sentence-transformers do."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tiny_models
import torch
import transformers as hf
from conftest import ROOT, noise
from sentence_transformers import CrossEncoder, SentenceTransformer
from tokenizers.processors import TemplateProcessing

from holdgaze import Index
from holdgaze.core.pictures import load_picture
from holdgaze.core.settings import (
    DEFAULT_EMBEDDER,
    DEFAULT_PICTURE_EMBEDDER,
    DEFAULT_RERANKER,
    DEFAULT_VERIFIER,
)
from holdgaze.models import catalogue, defaults, encoders, verifier
from holdgaze.models.hub import fetch
from holdgaze.models.onnx import checkpoint, text
from holdgaze.models.onnx.checkpoint import Checkpoint
from holdgaze.models.onnx.tokenizer import Tokenizer

TEXTS = [
    "Descale the kettle every eight weeks.",
    "  Größe:\t1,234.50 € ½ ﬁn\n\nx ",
    "水泵在五月更换了。 مرحبا بالعالم नमस्ते 😀",
    "The red light means that the salt is low. " * 70,  # past any window
]
DEBERTA_V3 = {
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "position_buckets": 256,
    "pos_att_type": ["p2c", "c2p"],
    "pooler_hidden_size": 32,
}
NLI = dict(enumerate(["NEUTRAL", "ENTAILMENT", "CONTRADICTION"]))


def classifier(folder, family, dtype="float32", **options):
    words = tiny_models.tokenizer("gpt2")
    words.backend_tokenizer.post_processor = TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> $B:1 </s>:1", [("<s>", 1), ("</s>", 2)]
    )
    words.model_input_names = ["input_ids", "token_type_ids", "attention_mask"]
    sizes = tiny_models.language(words) | {"max_position_embeddings": 512, "id2label": NLI}
    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(family, **sizes, **options)
    hf.AutoModelForSequenceClassification.from_config(config, dtype=dtype).save_pretrained(folder)
    words.save_pretrained(folder)
    settings = json.loads((file := folder / "tokenizer_config.json").read_text())
    file.write_text(json.dumps(settings | {"model_input_names": words.model_input_names}))
    return str(folder)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("bert", {}),
        ("xlm-roberta", {"dtype": "bfloat16"}),
        ("deberta-v2", DEBERTA_V3 | {"dtype": "float16"}),
    ],
)
def test_each_family_judges_a_pair_as_transformers_does(folder, family, options):
    name = classifier(folder, family, **options)
    ours, theirs = catalogue.verifier(name), verifier.CrossEncoder(name)
    assert isinstance(ours, text.Verifier)
    for pair in zip(TEXTS, [*TEXTS[1:], TEXTS[-1]], strict=True):
        assert ours.infer(*pair) == pytest.approx(theirs.infer(*pair), abs=1e-3)


@pytest.mark.parametrize("unlike_v3", [{"share_att_key": False}, {"conv_kernel_size": 3}])
def test_an_architecture_with_no_graph_runs_on_transformers(folder, unlike_v3):
    name = classifier(folder, "deberta-v2", **DEBERTA_V3 | unlike_v3)
    assert isinstance(catalogue.verifier(name), verifier.CrossEncoder)


@pytest.mark.parametrize(("pooling", "is_ours"), [("cls", True), ("mean", True), ("max", False)])
def test_an_embedder_keeps_its_pooling_prompts_and_window(tiny, folder, pooling, is_ours):
    theirs = SentenceTransformer(tiny("embedder"), prompts={"query": "q: ", "document": "d: "})
    theirs.max_seq_length = 40
    theirs.save(name := str(folder), create_model_card=False)
    file = folder / "1_Pooling/config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"pooling_mode": pooling}))
    ours, theirs = catalogue.text_embedder(name), encoders.TextEmbedder(name, name)
    assert isinstance(ours, text.TextEmbedder) == is_ours
    assert (ours.width, ours.window) == (theirs.width, theirs.window)
    assert [*map(ours.count_tokens, TEXTS)] == [*map(theirs.count_tokens, TEXTS)]
    assert ours.passages(TEXTS) == pytest.approx(theirs.passages(TEXTS), abs=1e-5)
    assert ours.query(TEXTS[0]) == pytest.approx(theirs.query(TEXTS[0]), abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", [DEFAULT_EMBEDDER, DEFAULT_VERIFIER])
@pytest.mark.slow
def test_sentencepiece_gives_the_models_own_tokens(name):
    ours, theirs = Tokenizer(Checkpoint(fetch(name))), hf.AutoTokenizer.from_pretrained(fetch(name))
    manual = (ROOT / "examples/manuals/dishwasher.md").read_text()
    for texts in [*zip([*TEXTS, manual, ""]), TEXTS[:2], TEXTS[2:], (manual, TEXTS[-1])]:
        expected = theirs(*texts, truncation=True, max_length=101).input_ids
        assert ours.tokens(*texts, longest=101).ids == expected
    assert not set(theirs.all_special_ids) & set(ours.ids(" ".join(theirs.all_special_tokens)))


@pytest.mark.slow
def test_vectors_stay_comparable_with_those_of_sentence_transformers(monkeypatch):
    plain = SentenceTransformer(fetch(DEFAULT_EMBEDDER), model_kwargs={"dtype": "float32"})
    stored, rounded = plain.encode(TEXTS), catalogue.text_embedder(DEFAULT_EMBEDDER).passages(TEXTS)
    assert all(0.995 < cosine < 0.99999 for cosine in (stored * rounded).sum(1))
    monkeypatch.setenv("HOLDGAZE_PRECISION", "float32")
    exact = catalogue.text_embedder(DEFAULT_EMBEDDER).passages(TEXTS)
    assert exact == pytest.approx(stored, abs=1e-5)


def test_a_vector_does_not_depend_on_its_batch():
    embedder = catalogue.text_embedder(DEFAULT_EMBEDDER)
    alone = [embedder.passages([each])[0] for each in TEXTS]
    np.testing.assert_array_equal(embedder.passages(TEXTS), alone)


@pytest.mark.slow
def test_the_reranker_gives_the_odds_of_sentence_transformers():
    query = "How often should I descale it?"
    theirs = CrossEncoder(fetch(DEFAULT_RERANKER)).predict([(query, each) for each in TEXTS])
    assert catalogue.reranker(DEFAULT_RERANKER).log_odds(query, TEXTS) == pytest.approx(
        theirs, abs=1e-3
    )


@pytest.mark.slow
def test_siglips_towers_give_the_vectors_of_transformers():
    ours = catalogue.picture_embedder(DEFAULT_PICTURE_EMBEDDER)
    theirs = encoders.DualEncoder(fetch(DEFAULT_PICTURE_EMBEDDER))
    texts = ["Dishwasher DW-40, Red light", "on/off <b>", TEXTS[-1]]
    pictures = [load_picture(ROOT / "examples/panel.jpg"), noise(0)]
    assert ours.width == theirs.width
    assert min((ours.texts(texts) * theirs.texts(texts)).sum(1)) > 0.99
    assert min((ours.pictures(pictures) * theirs.pictures(pictures)).sum(1)) > 0.98


@pytest.mark.slow
def test_the_vision_models_encoder_sees_tiles_as_transformers_does():
    tower = catalogue.generator(defaults.PICTURE_GENERATOR).model.model.vision_model
    photos = (load_picture(ROOT / "examples" / each) for each in ("panel.jpg", "panel-2.jpg"))
    levels = torch.tensor(np.stack([each.resize((512, 512)) for each in photos]))
    pixels = (levels.permute(0, 3, 1, 2) / 127.5 - 1).to(tower.dtype)
    inputs = {"pixel_values": pixels, "patch_attention_mask": torch.ones(2, 32, 32, dtype=bool)}
    with torch.no_grad():
        ours, theirs = tower(**inputs), type(tower).forward(tower, **inputs)
    cosines = torch.cosine_similarity(ours.last_hidden_state, theirs.last_hidden_state, dim=-1)
    assert all(0.97 < each < 0.9999 for each in cosines.float().mean(1))


def test_what_is_derived_is_made_once_and_needs_no_disk(tiny, folder, monkeypatch):
    monkeypatch.setattr(checkpoint, "is_large", lambda _: True)
    monkeypatch.setattr(checkpoint, "assets", lambda: folder)
    weights = Checkpoint(tiny("embedder"))
    assert weights.derived("a", lambda: b"one") == weights.derived("a", pytest.fail)
    (folder / "file").touch()
    monkeypatch.setattr(checkpoint, "assets", lambda: folder / "file")
    assert weights.derived("a", lambda: b"two") == b"two"


@pytest.mark.slow
def test_indexing_and_searching_import_no_torch_with_or_without_pictures():
    Index().sync(ROOT / "examples/manuals")
    program = (
        "import sys; from holdgaze.cli import main; "
        f"main(['index', {str(ROOT / 'examples/company/files/policies')!r}]); "
        "main(['search', 'salt']); "
        "assert not {'torch', 'transformers'} & sys.modules.keys()"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.returncode, "dishwasher.md" in run.stdout) == (0, True), run.stderr
