"""A typed table's rows, as the Parquet bytes that the index stores and DuckDB loads."""

import pyarrow as pa
from pyarrow import parquet

from holdgaze.core.columns import Column
from holdgaze.core.tables import StoredTable, TableData

_TYPES = {
    "VARCHAR": pa.large_string(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "DATE": pa.date32(),
    "TIMESTAMP": pa.timestamp("us"),
}


def stored_table(data: TableData) -> StoredTable:
    typed = zip(data.table.columns, data.values, strict=True)
    columns = {f"c{at}": pa.array(values, _type(each)) for at, (each, values) in enumerate(typed)}
    columns |= {"number": pa.array(data.numbers), "line": pa.array(data.lines, pa.large_string())}
    written = pa.BufferOutputStream()
    parquet.write_table(pa.table(columns), written, compression="zstd")
    return StoredTable(data.table, written.getvalue().to_pybytes())


def _type(column: Column) -> pa.DataType:
    return pa.decimal128(38, column.decimals) if column.type == "DECIMAL" else _TYPES[column.type]
