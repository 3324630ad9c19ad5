"""Random queries over sorted tables of tiny row groups give what DuckDB gives."""

import random
from collections import Counter
from collections.abc import Iterator

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from adbc_driver_manager import NotSupportedError
from conftest import Lake
from duckdb_extensions import import_extension
from random_sql import TABLES, TEXTS, Queries
from spatial import Database, connect

Engines = tuple[Database, duckdb.DuckDBPyConnection]


def random_table(rows: int) -> pa.Table:
    """`m` follows the place, so that its ranges prune as well."""
    rng = random.Random(rows)
    corners = [(rng.randrange(16), rng.randrange(16)) for _ in range(rows)]
    shapes = [
        rng.choice([shapely.Point(x, y), shapely.box(x, y, x + rng.randint(1, 3), y + 2)])
        for x, y in corners
    ]
    columns = {
        "n": [rng.randrange(12) for _ in corners],
        "m": [x for x, _ in corners],
        "s": rng.choices(TEXTS, k=rows),
        "g": shapely.to_wkb(shapes),
    }
    return pa.table(
        {name: [v if rng.random() < 0.9 else None for v in own] for name, own in columns.items()}
    )


def load(lake: Lake) -> duckdb.DuckDBPyConnection:
    peer = duckdb.connect()
    import_extension("spatial", con=peer)
    peer.load_extension("spatial")
    # Its plainest plans are the surest.
    peer.execute("PRAGMA disable_optimizer; SET threads = 1")
    for name, rows in zip(TABLES, [120, 30], strict=True):
        path = lake.warehouse.with_name(f"{name}.parquet")
        pq.write_table(random_table(rows), path)
        lake.run("ingest", name, path, "--geometry", "g", "--row-group-size", "8")
        rows_in = "SELECT * REPLACE (ST_GeomFromWKB(g) AS g) FROM read_parquet(?)"
        peer.execute(f"CREATE TABLE {name} AS {rows_in}", [str(path)])
    return peer


def query(seed: int) -> str:
    return f"SELECT n, m, s, ST_XMin(g), ST_YMax(g) FROM ({Queries(seed).query(seed % 3)})"


@pytest.fixture(scope="module")
def engines(module_lake: Lake) -> Iterator[Engines]:
    peer = load(module_lake)
    with module_lake.serve() as address, connect(address) as database:
        yield database, peer


def assert_same(engines: Engines, sql: str) -> None:
    database, peer = engines
    # DuckDB's own finds no gap between edges that lie on one line.
    expected = peer.execute(sql.replace("ST_DWithin", "ST_DWithin_GEOS")).fetchall()
    assert Counter(database.rows(sql)) == Counter(expected), sql


@pytest.mark.parametrize("first_seed", range(0, 150, 50))
def test_random_queries(engines: Engines, first_seed: int) -> None:
    for seed in range(first_seed, first_seed + 50):
        assert_same(engines, query(seed))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT max(n), max(ST_YMax(g)) FROM big",
        "SELECT count(*) FROM big HAVING random() < 0",
        "SELECT n + 1 AS n FROM (SELECT n + 1 AS n FROM (SELECT n FROM small))",
        "SELECT b.m FROM small a RIGHT JOIN small b ON a.m + 7 = b.n "
        "WHERE CASE WHEN b.s < 'ab' THEN a.m ELSE 1 END = 3",
        "SELECT a.m, b.m FROM big a JOIN big b ON a.n = b.n ORDER BY 2, 1 DESC NULLS LAST LIMIT 9",
        "SELECT n FROM big WHERE n NOT IN (SELECT m FROM small) OR m = 3",
        "SELECT n FROM big WHERE (n IN (SELECT m FROM small WHERE m < 5)) IS NULL",
        "SELECT n FROM big a WHERE n NOT IN (SELECT m FROM small b WHERE a.s = b.s)",
        "SELECT n FROM big EXCEPT ALL SELECT m FROM small",
        "SELECT n, s FROM big INTERSECT ALL SELECT n, s FROM small",
        "SELECT n FROM big WHERE n IN (m, m + 1, 20, 21) AND n IN (1, 2, 3, 4)",
        "SELECT n NOT IN (1, 2) OR n NOT IN (3, 4), n IN (1, 2) AND n NOT IN (2, NULL) FROM big",
        "SELECT (n = 1 OR n = 2) AND (n = 3 OR n = 4) FROM big",
        "SELECT n FROM big ORDER BY ST_Area(g) > 3",
        "SELECT DISTINCT CASE WHEN m BETWEEN 4 AND n THEN m ELSE 1 END FROM big",
        "SELECT n FROM big WHERE 3 NOT IN (SELECT m FROM small WHERE m IS NULL OR m > 5)",
        "SELECT n FROM small a WHERE m IN (SELECT count(*) FROM big b WHERE b.n = a.n + 8)",
        "SELECT n FROM small a WHERE m NOT IN (SELECT max(m) FROM big b WHERE b.n = a.n + 8)",
        "SELECT n FROM small a WHERE EXISTS (SELECT count(*) FROM big b WHERE b.n = a.n + 8)",
        "SELECT n FROM small a WHERE EXISTS (SELECT 1 FROM big WHERE n = a.n HAVING count(*) < 9)",
        "SELECT n, (SELECT count(*) FROM big WHERE n = a.n HAVING count(*) > 9) FROM small a",
        "SELECT t FROM (VALUES (1.26::decimal(5, 2)), (1), (2)) v(t) WHERE t::int = 1",
        "SELECT n FROM (SELECT n, n * 40 AS x FROM big) WHERE TRY_CAST(x AS tinyint) > 5::tinyint",
        "SELECT one FROM big a LEFT JOIN (SELECT n, 1 AS one FROM small) b ON a.n = b.n + 5 "
        "ORDER BY one NULLS FIRST LIMIT 3",
        "SELECT DISTINCT n FROM (SELECT n, unnest([1, 2]) FROM big GROUP BY n)",
        "SELECT n FROM (SELECT n, unnest([1, 2]) AS u FROM big GROUP BY n) GROUP BY n, u",
        "SELECT DISTINCT ON (n) n FROM (SELECT DISTINCT ON (n) n, m FROM big ORDER BY n, m) "
        "ORDER BY n, m",
        "SELECT n, a.m FROM small a JOIN big USING (n) WHERE n > 9",
        "SELECT n, s, a.m FROM small a FULL JOIN big USING (n, s)",
        "SELECT n, count(a.m) FROM small a RIGHT JOIN big USING (n, s) WHERE n > 2 GROUP BY n",
        "SELECT s FROM small FULL JOIN big USING (n, s) ORDER BY n, s LIMIT 70",
        "SELECT n, m FROM small a FULL JOIN big b USING (n, m) FULL JOIN small c USING (n, m)",
        "SELECT sum(n) FROM (SELECT * FROM (SELECT n FROM big) z "
        "LEFT JOIN (SELECT n FROM small WHERE n < 5) a USING (n))",
        "SELECT * FROM (SELECT n FROM small) a FULL JOIN (SELECT m AS n FROM big) b USING (n)",
    ],
)
def test_where_datafusion_alone_is_wrong(engines: Engines, sql: str) -> None:
    assert_same(engines, sql)


@pytest.mark.parametrize(
    "rest",
    [
        "WHERE EXISTS (SELECT 1 FROM big b WHERE b.n = a.n LIMIT 1 OFFSET 9)",
        "WHERE EXISTS (SELECT 1 FROM small LEFT JOIN (SELECT m FROM big WHERE n = a.n) USING (m))",
        ", LATERAL (SELECT rank() OVER (ORDER BY m) FROM big b WHERE b.n = a.n) x",
        ", LATERAL (SELECT DISTINCT m FROM big b WHERE b.n < a.n) x",
        "WHERE m < (SELECT count(*) FROM big b WHERE ST_Intersects(a.g, b.g))",
        ", LATERAL (SELECT count(*) FROM big b WHERE ST_Intersects(a.g, b.g)) x",
        "NATURAL FULL JOIN big",
    ],
)
def test_what_cannot_be_answered_is_refused(engines: Engines, rest: str) -> None:
    with pytest.raises(NotSupportedError, match="write it as a JOIN|with USING"):
        engines[0].rows(f"SELECT a.n FROM small a {rest}")
