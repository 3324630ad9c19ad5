"""SpatialBench's twelve queries, and the round trip of `SELECT 1`."""

import re
from pathlib import Path

from benchmarks.answers import read_csv
from benchmarks.data import Data
from benchmarks.model import Case, Query, Request

ENGINES = ("quadlake", "pycanopy", "sedonadb", "duckdb-parquet", "duckdb-native")
ROUND_TRIP = "select1"


def cases(data: Data, folder: Path | None, repeats: int) -> list[Case]:
    if folder is None:
        raise SystemExit("the spatialbench suite needs --spatialbench FOLDER")
    tables = data.spatialbench()
    text = (folder / "queries.sql").read_text()
    found = []
    for name, sql in re.findall(r"^-- (q\d+)\n(.*?);", text, re.MULTILINE | re.DOTALL):
        requests: list[Request] = [Query(name, _varied(sql, run)) for run in range(repeats + 1)]
        used = [table for table in tables if re.search(rf"\b{table.name}\b", sql)]
        answer = folder / "answers" / f"{name}.csv"
        expected = [read_csv(answer)] * len(requests) if data.scale == 1 else None
        found.append(Case("spatialbench", name, ENGINES, used, requests, expected))
    trips: list[Request] = [Query(ROUND_TRIP, f"SELECT {n}") for n in range(1, 51)]
    found.append(
        Case("spatialbench", ROUND_TRIP, ENGINES, [], trips, [[(n,)] for n in range(1, 51)])
    )
    return found


def _varied(sql: str, run: int) -> str:
    """Moves constant geometries in their last digits: no text repeats, yet the answer stays."""
    if run == 0:
        return sql
    return re.sub(r"-\d+\.\d+(?= \d)", lambda x: repr(float(x[0]) + run * 1e-12), sql)
