"""The table's own indexes: of words, of vectors and of ids."""

import math
from collections import deque
from typing import Any

from holdgaze.store.lance import lancedb, one_of
from holdgaze.store.layout import VECTOR_KINDS

# Below this many vectors, reading them all is exact and about as quick as an index.
VECTOR_INDEX_FROM = 20_000
# A search reads the nearest partitions, so about 200,000 vectors however many there are.
# Left to choose, LanceDB reads them all.
PROBES, _PARTITION_SIZE = 200, 1024
_GROWTH_BETWEEN_REBUILDS = 1.25
_READ_WHOLE = 200_000  # rows
WORD_COLUMNS = ("keywords", "subject", "entities")


def unindexed_words(table: Any) -> list[str]:
    """Columns that can't be searched until `index_words` has run."""
    indexed = _indexed(table)
    return [column for column in WORD_COLUMNS if column not in indexed]


def index_words(table: Any, *, again: bool = False) -> None:
    # The words are already split and folded. The store only stems those that are no names.
    columns = WORD_COLUMNS if again else unindexed_words(table)
    for column in filter(table.schema.names.__contains__, columns):
        config = lancedb().index.FTS(
            base_tokenizer="whitespace",
            stem=column == "keywords",
            remove_stop_words=False,
            max_token_length=100,
        )
        table.create_index(column, config=config, replace=True)


def index_the_rest(table: Any) -> None:
    indexed = _indexed(table)
    for column in {f"{kind}_vector" for kind in VECTOR_KINDS} - indexed:
        if _has_many(table, column):
            _index_vectors(table, column)
    for column in {"id", "file_id"} - indexed:
        table.create_index(column, config=lancedb().index.BTree())


def rebuild_outgrown(table: Any) -> None:
    """Added vectors join the old partitions, which would swell until a search read them all."""
    for index in table.list_indices():
        if index.columns[0].endswith("_vector"):
            sizes = index.num_indexed_rows, index.num_indexed_rows + index.num_unindexed_rows
            before, now = (int(math.log(size + 1, _GROWTH_BETWEEN_REBUILDS)) for size in sizes)
            if now > before and _has_many(table, index.columns[0]):
                _index_vectors(table, index.columns[0])


def read_through(table: Any) -> None:
    """Open every data file, and use every index. Of a large table, only the ids are read."""
    rows = table.search() if table.count_rows() <= _READ_WHOLE else table.search().select(["id"])
    deque(rows.to_batches(), maxlen=0)
    for column in _indexed(table):
        if column.endswith("_vector"):
            probe = [1.0] * table.schema.field(column).type.list_size
            table.search(probe, vector_column_name=column).select(["id", "_distance"]).to_list()
            continue
        for row in table.search().where(f"{column} > ''").select([column]).limit(1).to_list():
            if column in WORD_COLUMNS:
                query = lancedb().query.MatchQuery(row[column], column)
                table.search(query, query_type="fts").select(["id", "_score"]).to_list()
            else:
                table.count_rows(one_of(column, [row[column]]))


def _has_many(table: Any, column: str) -> bool:
    return bool(table.count_rows(f"{column} IS NOT NULL") >= VECTOR_INDEX_FROM)


def _index_vectors(table: Any, column: str) -> None:
    config = lancedb().index.IvfSq("dot", target_partition_size=_PARTITION_SIZE)
    table.create_index(column, config=config, replace=True)


def _indexed(table: Any) -> set[str]:
    return {column for index in table.list_indices() for column in index.columns}
