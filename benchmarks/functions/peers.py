"""DuckDB and SedonaDB in this process, with their tables in memory."""

from collections.abc import Callable
from typing import Any

import duckdb
import pyarrow.parquet as pq
import sedonadb
from duckdb_extensions import import_extension

from benchmarks.engines.base import literal
from benchmarks.functions.calls import IN_DUCKDB
from benchmarks.model import Table

Run = Callable[[str], Any]
REFUSALS = (duckdb.Error, sedonadb._lib.SedonaError)


def peers(tables: list[Table]) -> dict[str, Run]:
    duck, sedona = duckdb.connect(), sedonadb.connect()
    import_extension("spatial", con=duck)
    duck.execute("LOAD spatial; SET enable_progress_bar = false")
    # It would copy a table that a query reads several times.
    duck.execute("SET disabled_optimizers = 'common_subplan'")
    for table in tables:
        columns = ", ".join(
            f"ST_GeomFromWKB({name}) AS {name}" if name in table.geometry else f'"{name}"'
            for name in pq.read_schema(table.path).names
        )
        duck.execute(f"CREATE TABLE {table.name} AS SELECT {columns} FROM {literal(table.path)}")
        sedona.read_parquet(table.path).to_view("source", overwrite=True)
        sedona.sql(f"SELECT {columns} FROM source").to_memtable().to_view(table.name)

    def in_duckdb(sql: str) -> Any:
        for ours, theirs in IN_DUCKDB.items():
            sql = sql.replace(ours, theirs)
        return duck.execute(sql).to_arrow_table()

    return {"DuckDB": in_duckdb, "SedonaDB": lambda sql: sedona.sql(sql).to_arrow_table()}
