"""A LlamaIndex retriever."""

from typing import Any

from holdgaze.api.index import Index, Places
from holdgaze.core.errors import how_to_add
from holdgaze.core.filters import Where
from holdgaze.core.records import Hit
from holdgaze.integrations import metadata_of

try:
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
except ModuleNotFoundError as error:
    raise ImportError(f"This needs holdgaze[llama-index]. {how_to_add('llama-index')}") from error

_NOT_FOR_PROMPTS = ["boxes", "score"]


class HoldgazeRetriever(BaseRetriever):
    """`k`, `under` and `where` are as for `Index.search`. A query may have an `image_path`."""

    def __init__(
        self,
        index: Index,
        k: int = 5,
        *,
        under: Places = None,
        where: Where | None = None,
        **others: Any,
    ) -> None:
        super().__init__(**others)
        self._index = index
        self._options: dict[str, Any] = {"k": k, "under": under, "where": where}

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        query, image = query_bundle.query_str, query_bundle.image_path
        return [*map(_node, self._index.search(query, image=image, **self._options))]

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        query, image = query_bundle.query_str, query_bundle.image_path
        return [*map(_node, await self._index.asearch(query, image=image, **self._options))]


def _node(hit: Hit) -> NodeWithScore:
    node = TextNode(
        id_=hit.id,
        text=hit.text,
        metadata=metadata_of(hit),
        excluded_llm_metadata_keys=_NOT_FOR_PROMPTS,
        excluded_embed_metadata_keys=_NOT_FOR_PROMPTS,
    )
    return NodeWithScore(node=node, score=hit.score)
