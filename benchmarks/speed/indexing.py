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

from holdgaze import Index
from holdgaze.core.settings import DEFAULT_EMBEDDER
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.indexing.chunking import PASSAGE_TOKENS
from holdgaze.models.hub import fetch

FILES, RUNS = 150, 3


def ours(files: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        reports = Index(scratch).sync(files)
        passages, disk = sum(each.passages for each in reports), bytes_under(Path(scratch))
    print(f"{passages} passages, {disk / 1e6:.2f} MB", file=sys.stderr)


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
    runs = [
        (FILES / seconds(ours, files), FILES / seconds(llama_index, files, embedder))
        for _ in range(RUNS + 1)
    ][1:]  # the first imports each one's libraries
    row("indexing against LlamaIndex", *zip(*runs, strict=True), "files/s")


if __name__ == "__main__":
    corpus = load_dataset(Path(sys.argv[1], "scifact")).corpus
    with tempfile.TemporaryDirectory() as folder:
        for id, item in islice(corpus.items(), FILES):
            Path(folder, f"{id}.md").write_text(f"# {item.title}\n\n{item.text}", "utf-8")
        if find_spec("llama_index"):
            compare(Path(folder))
        else:
            cells("indexing against LlamaIndex", 0, "", "needs LlamaIndex", "")
