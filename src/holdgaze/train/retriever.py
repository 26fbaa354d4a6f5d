"""Training the query encoder and the generator together (Lewis et al. 2020, RAG-Sequence).

The loss is −log Σ_z p(z|x) p(y|x, z) over the top passages z. Their vectors stay as the index has
them, so the tuned encoder searches it with no indexing again. No gold passage is used.
"""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from holdgaze.core.adapters import QUERY_ENCODER, Card
from holdgaze.core.progress import Progress
from holdgaze.core.prompt import Source, Task
from holdgaze.core.settings import Settings
from holdgaze.core.writing import write_whole
from holdgaze.evaluate import metrics
from holdgaze.evaluate.datasets import Question
from holdgaze.methods.rag_sequence import sequence_loss
from holdgaze.methods.swap import Swap
from holdgaze.models import catalogue
from holdgaze.models.bundle import Models
from holdgaze.models.tuning import Tunable, TunableEncoder
from holdgaze.search.ranking import search
from holdgaze.store import Store
from holdgaze.train.folder import LOG, TrainingFolder
from holdgaze.train.optimising import CHECKPOINT, Loss, optimise
from holdgaze.train.plan import BATCH, RETRIEVER

_SCALE = 20  # from cosines to logits. At 50 only the worst cases have a gradient, and recall stays
_ENCODER_RATE, _GENERATOR_RATE = 1e-5, 3e-4
_DEPTH = 30  # passages, so that they are likely to span five files


def train_retriever(
    folder: TrainingFolder,
    store: Store,
    settings: Settings,
    sides: tuple[Sequence[Question], Sequence[Question]],
    steps: int | None,
    progress: Progress,
) -> dict[str, dict[str, Any]]:
    """As `ReaderTraining.run`, with recall@5 for the score."""
    training, validation = sides
    stage, manifest = folder.stage(RETRIEVER), store.required_manifest()
    with folder.turn():
        if not folder.is_done(RETRIEVER):
            encoder = TunableEncoder(manifest.query_encoder)
            generator = Tunable(str(settings.model), None, settings.picture_size)
            count = steps or -(-len(training) // BATCH)
            log = _fit(encoder, generator, store, training, count, settings.k or 0, stage, progress)
            encoder.save(stage / QUERY_ENCODER)
            generator.save(stage)
            counts = {"questions": min(count * BATCH, len(training))}
            write_whole(stage / LOG, json.dumps({"counts": counts, "log": log}))
            Card(str(settings.model), RETRIEVER, None, manifest.passage_encoder).write(stage)
            (stage / CHECKPOINT).unlink(missing_ok=True)

    def validate(name: str, searched: Store) -> list[dict[str, Any]]:
        def recall(question: Question) -> dict[str, Any]:
            hits = search(
                searched,
                question.question,
                (),
                _DEPTH,
                Models(settings).reranker,
                graph=settings.graph,
            )
            embedder = catalogue.text_embedder(searched.required_manifest().query_encoder)
            nearest = searched.nearest("text", embedder.query(question.question), _DEPTH)
            passages = (each.passage for each in searched.entries(nearest))
            dense = sorted(passages, key=lambda each: nearest.index(each.id))
            whole, alone = ([*dict.fromkeys(hit.path for hit in each)] for each in (hits, dense))
            return {
                "score": metrics.recall(whole, question.gold, 5),
                "dense": metrics.recall(alone, question.gold, 5),
                "passages": whole[:5],
            }

        by_id = {each.id: each for each in validation}
        return folder.rows(
            folder.stage(name) / "answers.jsonl", f"Validating: {name}", by_id, recall
        )

    trained = json.loads((stage / LOG).read_text("utf-8"))
    return {
        "base": {"answers": validate("base", store)},
        RETRIEVER: trained | {"answers": validate(RETRIEVER, store.through(stage))},
    }


def _fit(
    encoder: TunableEncoder,
    generator: Tunable,
    store: Store,
    questions: Sequence[Question],
    steps: int,
    k: int,
    stage: Path,
    progress: Progress,
) -> list[dict[str, float]]:
    def losses(step: int) -> Iterator[Loss]:
        for question in islice(cycle(questions), step * BATCH, (step + 1) * BATCH):
            loss = _loss(encoder, generator, store, question, k)
            yield Loss(loss, {"loss": loss.item()})

    rates = {encoder.model: _ENCODER_RATE, generator.model: _GENERATOR_RATE}
    return optimise(rates, losses, steps, stage, partial(progress, "Training: retriever"))


def _loss(
    encoder: TunableEncoder, generator: Tunable, store: Store, question: Question, k: int
) -> Tensor:
    query = encoder.query(question.question)  # (width,)
    entries = store.entries(store.nearest("text", query.detach().cpu().numpy(), k))
    vectors = query.new_tensor(np.stack([entry.vectors["text"] for entry in entries]))
    tasks = (Task(question.question, (), [Source(entry.passage.text)]) for entry in entries)
    answer = (question.answers or [""])[0]
    # (passages, 1): the loss sums over an answer's tokens anyway.
    log_probs = [generator.log_likelihoods(Swap().prompts(task)[0], [answer]) for task in tasks]
    return sequence_loss((_SCALE * vectors @ query).log_softmax(-1), torch.stack(log_probs))
