"""A warehouse on a real S3 server."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cluster import Cluster, window
from fault_proxy import FaultProxy, Request
from programs import SeaweedS3
from pyarrow import flight
from sample import GRID_SIDE, grid_table
from writing import connected, points

ON_S3 = pytest.mark.usefixtures("warehouse")


@pytest.fixture
def warehouse(cluster: Cluster, s3: SeaweedS3, proxy: FaultProxy) -> str:
    location = s3.new_warehouse()
    cluster.environment = s3.variables(proxy.port)
    cluster.environment |= {"QUADLAKE_WAREHOUSE": location, "QUADLAKE_CATALOG": "sqlite:catalog"}
    return location


def heavy_grid() -> pa.Table:
    """The grid with 160 bytes of noise in each row: 15 MB, whatever the compression."""
    noise = np.random.default_rng(1).bytes(160 * GRID_SIDE**2)
    column = pa.array([noise[at : at + 160] for at in range(0, len(noise), 160)])
    return grid_table().append_column("noise", column)


def test_a_large_file_goes_up_whole_and_windows_take_few_round_trips(
    cluster: Cluster, warehouse: str, s3: SeaweedS3, proxy: FaultProxy
) -> None:
    rows = heavy_grid()
    pq.write_table(rows, cluster.folder / "grid.parquet")
    done = cluster.run("ingest", "grid", "grid.parquet", "--row-group-size", "4096")
    assert done.returncode == 0, done.stderr
    assert not any("uploads" in request.target for request in proxy.requests)
    [file] = s3.list(f"{warehouse}/grid")
    stored = pq.read_table(io.BytesIO(s3.read(file)), columns=["id", "noise"])
    assert stored.sort_by("id").equals(rows.select(["id", "noise"]))

    server = cluster.serve("query")
    with server.flight() as client:
        # One row, another, a few row groups' corners, and a strip across many.
        for number, (x0, y0, x1, y1) in enumerate(
            [(10, 10, 10, 10), (280, 20, 280, 20), (130, 130, 170, 170), (0, 250, 299, 280)]
        ):
            with proxy.round_trips() as trips:
                found = client.do_get(window("grid", x0, y0, x1, y1)).read_all()
            ids = [x * GRID_SIDE + y for x in range(x0, x1 + 1) for y in range(y0, y1 + 1)]
            assert found.sort_by("id")["noise"].equals(rows.take(ids)["noise"])
            assert len(trips) == (2 if number == 0 else 1), trips
            assert all(request.range for trip in trips for request in trip)
            if len(ids) == 1:
                assert len(trips[-1]) == 1, "the columns' pages are merged into one range"
        assert len(trips[0]) > 2, "row groups are fetched side by side"

    with proxy.round_trips() as trips:
        box = "ST_MakeEnvelope(60, 60, 90, 90)"
        sql = f"SELECT count(noise) FROM grid WHERE ST_Intersects(geometry, {box})"
        assert server.sql(sql) == [(31 * 31,)]
    assert len(trips) == 1, trips


def test_a_load_reads_its_source_from_the_bucket(cluster: Cluster, warehouse: str) -> None:
    pq.write_table(grid_table().slice(0, 100), cluster.folder / "rows.parquet")
    assert cluster.run("ingest", "first", "rows.parquet").returncode == 0
    assert cluster.run("ingest", "second", f"{warehouse}/first/*.parquet").returncode == 0
    assert cluster.run("sql", "--format=csv", "SELECT sum(id) n FROM second").stdout == "n\n4950\n"


@ON_S3
def test_a_warehouse_has_one_catalog(cluster: Cluster) -> None:
    pq.write_table(pa.table({"a": [1]}), cluster.folder / "rows.parquet")
    assert cluster.run("ingest", "t", "rows.parquet").returncode == 0
    other = cluster.run("ingest", "t", "rows.parquet", "--catalog", "sqlite:other")
    assert "belongs to catalog" in other.stderr


@ON_S3
def test_wrong_keys_are_refused_at_once_and_not_shown(cluster: Cluster, proxy: FaultProxy) -> None:
    done = cluster.run("tables", AWS_SECRET_ACCESS_KEY="not-the-right-secret-key")
    assert "403" in done.stderr and "not-the-right" not in done.stderr
    assert len(proxy.requests) == 1

    with proxy.faulty(lambda _: 403):
        done = cluster.run("tables", AWS_SESSION_TOKEN="a-session-token-that-s3-quotes")
    assert "session_token='***'" in done.stderr


@ON_S3
def test_a_failed_upload_commits_nothing(cluster: Cluster, proxy: FaultProxy) -> None:
    server = cluster.serve("all", "--retry-for", "300ms")
    with (
        proxy.faulty(lambda request: 500 if ".parquet" in request.target else None),
        pytest.raises(flight.FlightUnavailableError, match="500"),
    ):
        server.put("grid", heavy_grid())
    assert "grid" not in cluster.run("tables").stdout


@ON_S3
def test_an_upsert_that_cannot_read_says_that_the_store_is_away(
    cluster: Cluster, proxy: FaultProxy
) -> None:
    server = cluster.serve("all", "--retry-for", "300ms")
    with connected(server.url) as db:
        db.put("t", points(range(9)), key="id")
        [stored] = db.files("t")
        with (
            proxy.faulty(lambda request: 503 if stored.name in request.target else None),
            pytest.raises(flight.FlightUnavailableError, match="503"),
        ):
            db.put("t", points([1]), mode="upsert")


@ON_S3
def test_a_query_node_needs_no_right_to_write(cluster: Cluster, proxy: FaultProxy) -> None:
    assert cluster.run("sql", "CREATE TABLE t AS SELECT 7 AS a").returncode == 0
    with proxy.faulty(lambda request: None if request.method == "GET" else 403):
        assert cluster.serve("query").sql("SELECT a FROM t") == [(7,)]


def test_vacuum_reads_pages_and_passes_over_a_folders_marker(
    cluster: Cluster, warehouse: str, proxy: FaultProxy
) -> None:
    assert cluster.run("sql", "CREATE TABLE t AS SELECT 7 AS a").returncode == 0
    folder = warehouse.removeprefix("s3://lake/") + "/t/"

    def page(key: str | None, next_page: str | None) -> bytes:
        stamp = "<Size>0</Size><LastModified>2024-01-01T00:00:00Z</LastModified>"
        found = f"<Contents><Key>{key}</Key>{stamp}</Contents>" if key else ""
        more = f"<NextContinuationToken>{next_page}</NextContinuationToken>" if next_page else ""
        return f"<ListBucketResult>{found}{more}</ListBucketResult>".encode()

    # As Amazon lists a folder that its console has made. Any page may be empty.
    pages = iter([page(folder, "2"), page(None, "3"), page(f"{folder}stray", None)])

    def listing(request: Request) -> bytes | None:
        is_flat = "list-type" in request.target and "delimiter" not in request.target
        return next(pages) if is_flat else None

    with proxy.faulty(listing):
        done = cluster.run("vacuum", "t")
    assert done.returncode == 0 and "t/stray" in done.stdout + done.stderr, done.stderr


@ON_S3
def test_a_command_says_once_that_it_waits_for_the_store(
    cluster: Cluster, proxy: FaultProxy
) -> None:
    with proxy.faulty(lambda _: 503):
        done = cluster.run("demo", "--retry-for", "500ms")
    [warning] = [line for line in done.stderr.splitlines() if "may be repeated" in line]
    assert f"127.0.0.1:{proxy.port}" in warning and "503" in warning
    assert len(proxy.requests) > 1
