import asyncio

import pytest
from conftest import text_index
from langchain_tests.integration_tests import RetrieversIntegrationTests
from llama_index.core.llms import MockLLM
from llama_index.core.query_engine import RetrieverQueryEngine
from serving import DESCALE, pdf

from holdgaze.integrations import langchain, llama_index

QUESTION = "How often should I descale the kettle?"


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    index = text_index(tmp_path_factory.mktemp("kb"))
    manual = pdf(["Safety", "Keep it dry."], ["Care", DESCALE], ["Guarantee", "Two years."])
    index.add("manual.pdf", manual, metadata={"year": 2025, "page": "its own"})
    index.add("note", "The iron is in the attic.", metadata={"year": 2020})
    return index


class TestLangChainsStandard(RetrieversIntegrationTests):
    retriever_constructor = langchain.HoldgazeRetriever
    retriever_query_example = QUESTION

    @pytest.fixture(autouse=True)
    def _index(self, kb):
        self.index = kb

    @property
    def retriever_constructor_params(self):
        return {"index": self.index}


def assert_is_the_place(metadata):
    assert (metadata["path"], metadata["page"], metadata["year"]) == ("manual.pdf", 2, 2025)
    assert len(metadata["boxes"][0]) == 4


def test_a_langchain_document_has_its_location_and_takes_a_filter(kb):
    retriever = langchain.HoldgazeRetriever(index=kb, k=1)
    (best,) = retriever.invoke(QUESTION)
    assert (DESCALE in best.page_content, best.metadata["source"]) == (True, "manual.pdf")
    assert_is_the_place(best.metadata)
    assert retriever.invoke(QUESTION, where={"year": 2020})[0].metadata["path"] == "note"


def test_a_llamaindex_query_engine_answers_from_it(kb):
    retriever = llama_index.HoldgazeRetriever(index=kb, k=1)
    response = RetrieverQueryEngine.from_args(retriever, llm=MockLLM()).query(QUESTION)
    assert DESCALE in str(response)  # which is the prompt
    assert "boxes" not in str(response)
    assert_is_the_place(response.source_nodes[0].metadata)
    assert asyncio.run(retriever.aretrieve(QUESTION))[0].node_id == response.source_nodes[0].node_id
