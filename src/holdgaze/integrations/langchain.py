"""A LangChain retriever."""

from typing import Any

from holdgaze.api.index import Index
from holdgaze.core.errors import how_to_add
from holdgaze.core.records import Hit
from holdgaze.integrations import metadata_of

try:
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever
except ModuleNotFoundError as error:
    raise ImportError(f"This needs holdgaze[langchain]. {how_to_add('langchain')}") from error


class HoldgazeRetriever(BaseRetriever):
    """`k`, `under` and `where` are as for `Index.search`. `invoke` takes them too, for one call."""

    index: Index
    k: int = 5
    under: Any = None
    where: Any = None

    def _get_relevant_documents(
        self, query: str, *, run_manager: Any, **options: Any
    ) -> list[Document]:
        return [*map(_document, self.index.search(query, **self._options(options)))]

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: Any, **options: Any
    ) -> list[Document]:
        return [*map(_document, await self.index.asearch(query, **self._options(options)))]

    def _options(self, given: dict[str, Any]) -> dict[str, Any]:
        return {name: given.get(name, getattr(self, name)) for name in ("k", "under", "where")}


def _document(hit: Hit) -> Document:
    # `source` is where LangChain's own chains look.
    return Document(hit.text, id=hit.id, metadata={"source": hit.path} | metadata_of(hit))
