"""Changing tables on S3 and PostgreSQL, with each role in a process of its own, and with tokens."""

import io
import os
import subprocess
from pathlib import Path

import psycopg
import pyarrow.parquet as pq
from cluster import Cluster
from programs import Postgres, SeaweedS3
from writing import points


def test_a_table_lives_its_life_on_s3_and_its_catalog_is_restored(
    cluster: Cluster, s3: SeaweedS3, postgres: Postgres
) -> None:
    def run(*args: str) -> str:
        done = cluster.run(*args)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def total(table: str) -> str:
        return run("sql", "--format", "csv", f"SELECT count(*), sum(v) FROM {table}").split()[-1]

    warehouse, outside, database = s3.new_warehouse(), s3.new_warehouse(), postgres.new_database()
    cluster.environment = s3.variables() | {
        "QUADLAKE_WAREHOUSE": warehouse,
        "QUADLAKE_CATALOG": database,
    }

    def upload(v: int) -> None:
        pq.write_table(points(range(100), v=v), content := io.BytesIO())
        s3.write(f"{outside}/day=2026-01-01/a.parquet", content.getvalue())

    upload(1)
    run("ingest", "foreign_rows", outside, "--in-place")
    run(
        "sql", "CREATE TABLE t WITH (key = 'id', row_group_size = 16) AS SELECT * FROM foreign_rows"
    )
    upload(2)
    assert "has changed" in cluster.run("sql", "SELECT v FROM foreign_rows").stderr
    run(
        "sql", "UPDATE t SET v = 11 WHERE id = 5 AND day = '2026-01-01'; DELETE FROM t WHERE id = 6"
    )
    run("compact", "t")
    run("vacuum", "--keep", "0", "--force")
    assert s3.list(f"{warehouse}/t") == run("files", "t").split()
    assert total("t") == "99,109"

    programs = Path(os.environ["QUADLAKE_GDAL_ENV"]) / "bin"
    dump = subprocess.check_output([programs / "pg_dump", "--schema", "quadlake", database])
    run("ingest", "t", outside, "--mode", "upsert")
    assert total("t") == "100,200"
    (newer,) = run("files", "t").split()
    with psycopg.connect(database) as connection:
        connection.execute("DROP SCHEMA quadlake CASCADE")
    subprocess.run(
        [programs / "psql", "-q", "-v", "ON_ERROR_STOP=1", database], input=dump, check=True
    )
    assert total("t") == "99,109"
    assert (
        newer.removeprefix(f"{warehouse}/")
        in cluster.run("vacuum", "--keep", "0", "--force").stderr
    )
    assert s3.read(newer)


def test_each_change_needs_its_right(cluster: Cluster) -> None:
    rights = ["read:t", "write:t", "admin:t", "admin"]
    tokens = [f"a-token-that-is-long-enough-{n}" for n in range(4)]
    lines = ";".join(f"holder{n} {tokens[n]} {right}" for n, right in enumerate(rights))
    cluster.environment = {"QUADLAKE_TOKENS": lines, "QUADLAKE_TOKEN": tokens[3]}
    cluster.environment["QUADLAKE_CATALOG"] = cluster.serve("catalog").url
    ingest = cluster.serve("ingest", "--no-compaction")
    server = cluster.serve("query", "--ingest", ingest.url)
    for table in ("t", "secret"):
        server.put(table, points(range(5), v=0, w=0), tokens[3])
    for least, *args in [
        (0, "history", "t"),
        (0, "files", "t", "--snapshot", "1"),
        (3, "history", "secret"),
        (3, "files", "secret"),
        (1, "sql", "INSERT INTO t (id) VALUES (9)"),
        (1, "sql", "UPDATE t SET v = 1"),
        (1, "sql", "DELETE FROM t WHERE id = 1"),
        (3, "sql", "DELETE FROM t WHERE id IN (SELECT id FROM secret)"),
        (3, "sql", "INSERT INTO t SELECT * FROM secret"),
        (3, "sql", "CREATE TABLE u AS SELECT * FROM t"),
        (2, "sql", "CREATE OR REPLACE TABLE t AS SELECT * FROM t"),
        (2, "sql", "ALTER TABLE t DROP COLUMN w"),
        (2, "compact", "t"),
        (2, "sql", "DROP TABLE t"),
        (2, "restore", "t", "1"),
        (2, "vacuum", "t"),
        (3, "sql", "ALTER TABLE t RENAME TO v"),
    ]:
        command = ["--server", server.url, *args, "--token"]
        if least > 0:
            assert " right on the table" in cluster.run(*command, tokens[least - 1]).stderr, args
        done = cluster.run(*command, tokens[least])
        assert done.returncode == 0, (args, done.stderr)
