"""Indexing SciFact's first abstracts as Markdown files, with the models already loaded.

LlamaIndex gets the same embedder and passage size, no overlap, no metadata to embed, and its
default store, on disk.
"""

import sys
import tempfile
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from timing import bytes_under, cells, row, seconds

from holdgaze import Index, Settings
from holdgaze.core.settings import DEFAULT_EMBEDDER, DEFAULT_PICTURE_EMBEDDER, OFF
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.indexing.chunking import PASSAGE_TOKENS
from holdgaze.models import catalogue
from holdgaze.models.hub import fetch

FILES, RUNS = 150, 3


def ours(files: Path, picture_embedder: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        reports = Index(scratch, settings=Settings(picture_embedder=picture_embedder)).sync(files)
        passages, disk = sum(each.passages for each in reports), bytes_under(Path(scratch))
    print(f"{picture_embedder}: {passages} passages, {disk / 1e6:.2f} MB", file=sys.stderr)


def llama_index(files: Path, embedder: Any) -> None:
    from llama_index.core import SimpleDirectoryReader, VectorStoreIndex
    from llama_index.core.node_parser import SentenceSplitter

    splitter = SentenceSplitter(chunk_size=PASSAGE_TOKENS, chunk_overlap=0)
    documents = SimpleDirectoryReader(files, file_metadata=lambda _: {}).load_data()
    index = VectorStoreIndex.from_documents(
        documents, embed_model=embedder, transformations=[splitter]
    )
    with tempfile.TemporaryDirectory() as scratch:
        index.storage_context.persist(scratch)


def compare(files: Path) -> None:
    from llama_index.embeddings.huggingface import HuggingFaceEmbedding

    options = {"model_kwargs": {"dtype": "float32"}}  # its bfloat16 would be emulated, and slow
    embedder = HuggingFaceEmbedding(fetch(DEFAULT_EMBEDDER), **options)
    embedder.get_text_embedding("Warm up.")
    catalogue.text_embedder(DEFAULT_EMBEDDER).query("Warm up.")
    catalogue.picture_embedder(DEFAULT_PICTURE_EMBEDDER).texts(["Warm up."])
    jobs = (llama_index, embedder), (ours, OFF), (ours, DEFAULT_PICTURE_EMBEDDER)
    runs = [[FILES / seconds(job, files, model) for job, model in jobs] for _ in range(RUNS)]
    theirs, text_only, default = zip(*runs, strict=True)
    row("indexing against LlamaIndex, with no picture embedder", text_only, theirs, "files/s")
    row("the same with it, as by default", default, theirs, "files/s")


if __name__ == "__main__":
    corpus = load_dataset(Path(sys.argv[1], "scifact")).corpus
    with tempfile.TemporaryDirectory() as folder:
        for id, item in islice(corpus.items(), FILES):
            Path(folder, f"{id}.md").write_text(f"# {item.title}\n\n{item.text}", "utf-8")
        if find_spec("llama_index"):
            compare(Path(folder))
        else:
            cells("indexing against LlamaIndex", 0, "", "needs LlamaIndex", "")
