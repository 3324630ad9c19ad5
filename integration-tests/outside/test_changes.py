"""Streams, SQL writes, changing columns, and writers that race."""

import datetime as dt
import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import duckdb
import geopandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from adbc_driver_manager import Error as AdbcError
from conftest import Lake
from writing import Session, connected, place, points

ROOT = Path(__file__).parents[2]


@pytest.fixture
def db(lake: Lake) -> Iterator[Session]:
    with lake.serve("--no-compaction") as address, connected(address) as session:
        yield session


def at_once(*calls: Callable[[], Any]) -> list[Any]:
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]


def test_small_writes_share_commits_and_a_request_id_counts_once(db: Session) -> None:
    def write(n: int) -> dict[str, Any]:
        return db.put("t", points(range(n * 10, n * 10 + 10)), request_id=f"r{n}")

    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(write, [n // 2 for n in range(16)] + list(range(100))))
    assert db.rows("SELECT count(*), count(DISTINCT id) FROM t") == [(1000, 1000)]
    assert sum(not answer["already_committed"] for answer in answers) == 100
    assert {answer["rows"] for answer in answers} == {10}
    assert len(db.history("t")) < 100
    large = points(range(200_000))
    assert [db.put("u", large, request_id="r0")["already_committed"] for _ in "12"] == [False, True]


def test_adbc_ingests_in_each_mode(db: Session) -> None:
    with db.adbc.cursor() as cursor:
        with pytest.raises(AdbcError, match="no table"):
            cursor.adbc_ingest("t", points([1]), mode="append")
        assert cursor.adbc_ingest("t", points([1, 2])) == 2
        with pytest.raises(AdbcError, match="already exists"):
            cursor.adbc_ingest("t", points([1]))
        cursor.adbc_ingest("t", points([3]), mode="append")
        cursor.adbc_ingest("t", points([4]), mode="create_append")
        assert db.one("SELECT sum(id) FROM t") == 10
        cursor.adbc_ingest("t", points([7], name="x"), mode="replace")
        cursor.executemany(
            "INSERT INTO t VALUES ($1, $2, $3)", [(8, "o'", "POINT(1 2)"), (9, None, None)]
        )
        cursor.executemany("UPDATE t SET name = $2 WHERE id = $1", [(7, "a''b"), (9, "z")])
    assert db.rows("DELETE FROM t WHERE id = $1", [99]) == [(0,)]
    assert db.rows("SELECT id, name FROM t ORDER BY id") == [(7, "a''b"), (8, "o'"), (9, "z")]
    assert [change for _, change in db.history("t")][-4:] == [
        "replace",
        "append",
        "update",
        "update",
    ]


@pytest.mark.parametrize(
    ("values", "count"),
    [
        ("$1, 'n' || $1, ST_Point($2, -$2)", 20_000),
        ("$1, 'n' || $1, ST_SetSRID(ST_Point($2, length($3)), $5)", 5),
        ("$1, (SELECT 'n' || max(id) FROM t), ST_Point($2, -$2)", 5),
        ("$1 + 0 * $2, NULL, ST_GeomFromText($3)", 5),
        ("$1, $3, $4", 5),
        ("$1, $1, ST_Centroid($4)", 5),
    ],
)
def test_executemany_inserts_what_each_execution_would(
    db: Session, values: str, count: int
) -> None:
    ids = range(1, count + 1)
    columns = [ids, [n / 2 for n in ids], [f"POINT({n} 7)" for n in ids]]
    shapes = points(ids)
    rows = pa.table([pa.array(column) for column in columns], ["a", "b", "c"])
    rows = rows.append_column(shapes.field("g"), shapes["g"])
    rows = rows.append_column("srid", pa.repeat(3857, count))
    rows = rows.select(range(max(map(int, re.findall(r"\$(\d)", values)))))
    db.put("t", points([0], name="first"), sort_by="none")
    db.put("each", points([0], name="first"))
    sample = range(0, count, count // 5)
    with db.adbc.cursor() as cursor:
        for row in sample:
            cursor.executemany(f"INSERT INTO each VALUES ({values})", rows.slice(row, 1))
        cursor.executemany(f"INSERT INTO t VALUES ({values})", rows)
        assert cursor.rowcount == count
    found = "SELECT id, name, ST_AsText(g) FROM {} WHERE id > 0 ORDER BY id"
    assert db.rows(found.format("t"))[:: sample.step] == db.rows(found.format("each"))
    files = [pq.read_table(path)["id"].to_pylist() for path in db.files("t")]
    assert sorted(files) == [[0], list(ids)]


def test_executemany_refuses_a_later_row_in_another_crs(db: Session) -> None:
    db.put("t", points([0]))
    insert = "INSERT INTO t VALUES ($1, ST_SetSRID(ST_Point(1, 2), $2))"
    with db.adbc.cursor() as cursor, pytest.raises(AdbcError, match='"g".*CRS'):
        cursor.executemany(insert, [(1, 3857), (2, 4326)])
    with db.adbc.cursor() as cursor:
        cursor.executemany(insert, [(1, 0), (2, 3857), (3, 0)])
    assert db.one("SELECT count(*) FROM t") == 4


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_a_shipped_client_appends_once(db: Session, language: str, tmp_path: Path) -> None:
    command = [sys.executable, str(ROOT / "clients/python/append.py"), db.address]
    if language == "javascript":
        folder = shutil.copytree(ROOT / "clients/javascript", tmp_path / "clients/javascript")
        shutil.copytree(ROOT / "proto", tmp_path / "proto")
        subprocess.run(["npm", "install", "--no-audit", "--no-fund"], cwd=folder, check=True)
        command = ["node", str(folder / "append.mjs"), db.address.removeprefix("grpc://")]
    for again in (False, True):
        answer = json.loads(subprocess.check_output([*command, "first"]))
        assert answer == {"rows": 2, "snapshot": 1, "already_committed": again}
    found = db.rows("SELECT name, ST_X(geometry), ST_SRID(geometry) FROM places ORDER BY 1")
    assert found == [("Lyon", 4.83, 4326), ("Paris", 2.35, 4326)]


def test_an_append_may_add_omit_reorder_and_widen(db: Session) -> None:
    db.put("t", points([1], n=pa.array([4_000_000_000], pa.uint32()), name="a"))
    db.put("t", points([2], extra=1.5, n=-1).select(["g", "extra", "n", "id"]))
    db.put("t", points([3], n=pa.array([3], pa.int8())))
    assert db.arrow("SELECT * FROM t").schema.names == ["id", "n", "name", "g", "extra"]
    assert db.rows(
        "SELECT id, n, name, extra FROM t WHERE n > 3 OR extra IS NOT NULL ORDER BY 1"
    ) == [
        (1, 4_000_000_000, "a", None),
        (2, -1, None, 1.5),
    ]
    for rows, cause in [
        (points([4], n="text"), '"n".*Utf8.*Int64'),
        (points([4], n=0.5), '"n".*Float64.*Int64'),
        (points([4], "EPSG:4326"), '"g".*EPSG:4326.*EPSG:3857'),
        (points([4], NAME="x"), '"NAME".*"name"'),
    ]:
        with pytest.raises(pa.ArrowInvalid, match=cause):
            db.put("t", rows)
    at_once(*(lambda n=n: db.put("t", points([n], **{f"c{n}": n})) for n in range(5, 11)))  # type: ignore[misc]
    assert db.rows("SELECT count(*), sum(c5), sum(c10) FROM t") == [(9, 5, 10)]


def test_a_change_copies_the_row_groups_that_it_leaves_alone(db: Session) -> None:
    db.put("t", points(range(5000), v=0), key="id", row_group_size="500")
    (before,) = db.files("t")
    assert db.one("DELETE FROM t WHERE id = 77") == 1
    (after,) = db.files("t")

    def stored(path: Path) -> list[bytes]:
        footer, data = pq.read_metadata(path), path.read_bytes()
        chunks = [footer.row_group(i).column(2) for i in range(footer.num_row_groups)]
        return [data[c.data_page_offset :][: c.total_compressed_size] for c in chunks]

    assert sum(a != b for a, b in zip(stored(before), stored(after), strict=True)) == 1
    assert sorted(geopandas.read_parquet(after).id) == [i for i in range(5000) if i != 77]
    # DuckDB skips row groups by the same bloom filters.
    probe = f"SELECT countif(bloom_filter_excludes) FROM parquet_bloom_probe('{after}', 'id', 12)"
    assert duckdb.sql(probe).fetchone() in [(8,), (9,)]
    assert duckdb.sql(f"SELECT count(*) FROM '{after}' WHERE id = 1234").fetchone() == (1,)
    plan = str(db.rows("EXPLAIN SELECT * FROM t WHERE id = 1234"))
    assert re.search("row_groups=[12] of 10", plan), plan


@pytest.mark.parametrize("key", [pa.int16(), pa.uint64(), pa.string()])
def test_an_upsert_replaces_by_key(db: Session, key: pa.DataType) -> None:
    def rows(ids: list[Any], v: int) -> pa.Table:
        return points(range(len(ids)), k=pa.array(ids).cast(key), v=v)

    db.put("t", rows(list(range(300)), 0), mode="upsert", key="k", row_group_size="50")
    db.put("t", rows([5, 299, 300], 1), mode="upsert")
    assert db.rows("SELECT count(*), count(DISTINCT k), sum(v) FROM t") == [(301, 301, 3)]
    assert db.one("SELECT sum(v) FROM t WHERE k IN ('5', '6', '300', '999')") == 2
    for ids, cause in [([1, 1], "more than one row"), ([1, None], "row 2.*null")]:
        with pytest.raises(pa.ArrowInvalid, match=cause):
            db.put("t", rows(ids, 2), mode="upsert")


def test_writers_in_several_processes_take_turns(lake: Lake) -> None:
    with ExitStack() as stack:
        a, b = (stack.enter_context(connected(stack.enter_context(lake.serve()))) for _ in "ab")
        for key in range(8):
            at_once(
                *(
                    lambda s=s, key=key: s.put("t", points([key], v=0), mode="upsert", key="id")
                    for s in (a, b, a, b)
                )
            )  # type: ignore[misc]
        assert a.rows("SELECT id FROM t ORDER BY id") == [(key,) for key in range(8)]
        at_once(*(lambda s=s: [s.one("UPDATE t SET v = v + 1") for _ in range(5)] for s in (a, b)))  # type: ignore[misc]
        assert b.rows("SELECT min(v), max(v), count(*) FROM t") == [(10, 10, 8)]

        a.put("u", points(range(20_000)))
        for n in range(6):

            def delete(n: int = n) -> int:
                time.sleep(0.03 * n)
                return int(b.one(f"DELETE FROM u WHERE id % 10 = {n}"))

            assert at_once(delete, lambda: lake.run("compact", "u", "--full"))[0] == 2000
        assert a.rows("SELECT count(*), count(DISTINCT id), min(id % 10) FROM u") == [
            (8000, 8000, 6)
        ]


def test_a_server_compacts_by_itself_and_keeps_periods_apart(lake: Lake) -> None:
    def hours(ids: range) -> pa.Table:
        start = dt.datetime(2026, 1, 1, tzinfo=dt.UTC)
        return points(ids, at=pa.array([start + dt.timedelta(hours=i % 3) for i in ids]))

    with lake.serve() as address, connected(address) as db:
        for n in range(8):
            db.put(
                "t", hours(range(n * 90, n * 90 + 90)), partition_by="at:hour", row_group_size="60"
            )
        deadline = time.monotonic() + 60
        while len(db.files("t")) > 3 and time.monotonic() < deadline:
            time.sleep(0.2)
        tables = [pq.read_table(path) for path in db.files("t")]
        assert [(len(rows), len(rows["at"].unique())) for rows in tables] == [(240, 1)] * 3
        condition = "ST_Intersects(g, ST_MakeEnvelope(0, 0, 9, 9)) AND at >= '2026-01-01T02:00:00Z'"
        expected = [(i,) for i in range(2, 720, 3) if max(place(i)) <= 9]
        assert db.rows(f"SELECT id FROM t WHERE {condition} ORDER BY id") == expected
        assert "row_groups=1 of 12" in str(db.rows(f"EXPLAIN SELECT id FROM t WHERE {condition}"))
