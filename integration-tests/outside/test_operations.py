"""A server's limits, its drain, and what it tells its operator."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from adbc_driver_flightsql import dbapi
from cluster import Cluster, Service, window
from programs import PATIENCE_SECONDS, wait_until
from pyarrow import flight
from sample import grid_table

ENDLESS_WORK = "SELECT max(value % 7) FROM range(1000000000000)"
ENDLESS_ROWS = "SELECT * FROM range(1000000000000)"
RUNNING = "quadlake_running_queries"


def ticket(server: Service, sql: str) -> flight.Ticket:
    with server.cursor() as cursor:
        [info], _ = cursor.adbc_execute_partitions(sql)
    return flight.FlightInfo.deserialize(info).endpoints[0].ticket


def test_a_query_ends_at_the_time_limit_even_if_nobody_reads_it(cluster: Cluster) -> None:
    server = cluster.serve("all", "--query-timeout", "2s")
    with server.flight() as client:
        streams = [client.do_get(ticket(server, sql)) for sql in (ENDLESS_WORK, ENDLESS_ROWS)]
        wait_until(lambda: server.metric(RUNNING) == 0, "the queries to be dropped")
        for stream in streams:
            with pytest.raises(flight.FlightTimedOutError, match="--query-timeout"):
                stream.read_all()
    with server.cursor() as cursor, pytest.raises(dbapi.Error, match="--query-timeout"):
        cursor.adbc_statement.set_sql_query(f"CREATE TABLE t AS {ENDLESS_WORK}")
        cursor.adbc_statement.execute_update()
    assert server.sql("SELECT count(*) FROM information_schema.columns") == [(0,)]


def test_a_full_server_refuses_until_a_client_hangs_up(cluster: Cluster) -> None:
    server = cluster.serve("all", "--max-queries", "2")
    tickets = [ticket(server, ENDLESS_ROWS) for _ in range(2)]
    with server.flight() as client:
        streams = [client.do_get(one) for one in tickets]
        assert server.metric(RUNNING) == 2
        with pytest.raises(dbapi.Error, match="--max-queries"):
            server.sql("SELECT 1")
        streams[0].cancel()
        wait_until(lambda: server.metric(RUNNING) == 1, "the place to be freed")
        assert server.sql("SELECT 1") == [(1,)]
        streams[1].cancel()


def test_a_large_load_waits_for_a_place_and_a_small_one_does_not(cluster: Cluster) -> None:
    server, rows = cluster.serve("all", "--max-loads", "1"), grid_table()
    warehouse = cluster.folder / "quadlake-data"
    with server.flight() as client, ThreadPoolExecutor() as threads:
        writer, _ = client.do_put(flight.FlightDescriptor.for_path("first"), rows.schema)
        with writer:
            writer.write_table(rows)
            wait_until((warehouse / "first").exists, "the first load to begin")
            second = threads.submit(server.put, "second", rows)
            wait_until(lambda: server.metric("quadlake_waiting_loads") == 1, "the second load")
            server.put("small", rows.take([0]))
            assert not (warehouse / "second").exists()
        second.result()
    assert server.sql("SELECT count(*) FROM first JOIN second USING (id)") == [(rows.num_rows,)]


@pytest.mark.parametrize("limit", ["64MB", "256MB"])
def test_uploads_past_the_memory_limit_do_not_wait_for_each_other(
    cluster: Cluster, limit: str
) -> None:
    server, rows, names = cluster.serve("all", "--memory-limit", limit), grid_table(), "abc"
    with server.flight() as client:
        paths = map(flight.FlightDescriptor.for_path, names)
        writers = [client.do_put(path, rows.schema)[0] for path in paths]
        for writer in writers * 2:
            writer.write_table(rows)
        for writer in reversed(writers):
            writer.close()
    for name in names:
        assert server.sql(f"SELECT count(*) FROM {name}") == [(2 * rows.num_rows,)]


def test_a_broadcast_side_is_held_to_the_workers_limit(cluster: Cluster) -> None:
    (cluster.folder / "quadlake-data").mkdir()
    workers = ",".join(cluster.serve("worker", "--memory-limit", "64MB").url for _ in range(2))
    server = cluster.serve("all", "--workers", workers, "--workers-from", "1B")
    server.put("grid", grid_table())

    def join(width: int) -> str:
        side = f"SELECT geometry, repeat(name, {width}) AS text FROM grid WHERE random() < 2"
        pairs = f"({side}) a RIGHT JOIN grid b ON ST_Intersects(a.geometry, b.geometry)"
        return f"SELECT count(*), max(length(text || b.name)) FROM {pairs}"

    assert "NetworkBroadcastExec" in str(server.sql(f"EXPLAIN {join(1)}"))
    assert server.sql(join(1)) == [(90_000, 12)]
    with pytest.raises((dbapi.Error, OSError), match="--memory-limit.*broadcast side"):
        server.sql(join(300))


def test_a_large_message_is_refused(cluster: Cluster) -> None:
    server = cluster.serve("all", "--max-message-size", "1MB")
    with pytest.raises(pa.ArrowException, match="the limit is: 1000000"):
        server.put("t", pa.table({"a": ["x" * 1_100_000]}))
    server.put("t", pa.table({"a": ["x" * 900_000]}))
    assert server.sql("SELECT count(*) FROM t") == [(1,)]


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT '" + "x" * 2**20 + "'", "the limit is 1048576"),
        ("SELECT " + "(" * 100 + "1" + ")" * 100, "nests too deeply"),
        (f"SELECT ST_GeomFromText('{'GEOMETRYCOLLECTION(' * 99}')", "nested collections"),
        ("SELECT cardinality(array_agg(value)) FROM range(1000000000)", "--memory-limit"),
    ],
    ids=["length", "depth", "geometry", "memory"],
)
def test_a_query_past_a_limit_fails_alone(cluster: Cluster, sql: str, cause: str) -> None:
    server = cluster.serve("all", "--memory-limit", "64MB")
    with pytest.raises(dbapi.Error, match=cause):
        server.sql(sql)
    assert server.sql("SELECT 1") == [(1,)]
    wait_until(lambda: server.metric("quadlake_query_memory_bytes") == 0, "the memory")


def test_a_function_cannot_be_asked_for_more_than_fits_in_memory(cluster: Cluster) -> None:
    server = cluster.serve("all")
    for call, length in [
        ("repeat('ab', {n})", 6),
        ("lpad('a', {n}, 'b')", 3),
        ("list_repeat('ab', {n})", 3),
        ("array_resize(make_array(1), {n})", 3),
        ("range(0, -{n}, -1)", 3),
        ("generate_series({n})", 4),
        ("range(DATE '2020-01-01', DATE '2020-01-04', INTERVAL '1 day')", 3),
    ]:
        [(value,)] = server.sql(f"SELECT {call.format(n=3)}")
        assert len(value) == length
        if "{n}" in call:
            with pytest.raises(dbapi.Error, match="would make about"):
                server.sql(f"SELECT {call.format(n=300_000_000)}")
    year = "TIMESTAMP '2020-01-01', TIMESTAMP '2021-01-01'"
    for sql in [
        f"SELECT generate_series({year}, INTERVAL '500 milliseconds')",
        "SELECT repeat(value::text, 100000) FROM range(1000)",
    ]:
        with pytest.raises(dbapi.Error, match="would make about"):
            server.sql(sql)


def test_one_call_is_held_to_the_memory_limit(cluster: Cluster) -> None:
    server = cluster.serve("all", "--memory-limit", "128MB")
    many, row = "repeat('a', 100000)", "ST_Collect(ST_Point(value, 0))"
    for sql, cause in [
        (f"SELECT replace({many}, 'a', {many})", "would make about"),
        (f"SELECT regexp_replace({many}, '.', {many}, 'g')", "would make about"),
        (rf"SELECT regexp_replace({many}, '(a+)', repeat('\1', 5000))", "would make about"),
        ("SELECT ST_Segmentize('LINESTRING(0 0,9 0)', 1e-6)", "--memory-limit"),
        ("SELECT ST_SquareGrid(1, ST_MakeEnvelope(0, 0, 2000, 2000))", "--memory-limit"),
        (f"SELECT ST_Buffer({row}, 0.1, 1000) FROM range(5000)", "--memory-limit"),
    ]:
        with pytest.raises(dbapi.Error, match=cause):
            server.sql(sql)
    for call in ["replace", "regexp_replace"]:
        assert server.sql(f"SELECT length({call}({many} || 'b', 'b', {many}))") == [(200_000,)]


def test_sigterm_lets_a_read_and_a_write_finish(cluster: Cluster) -> None:
    server = cluster.serve("all", "--drain-time", f"{PATIENCE_SECONDS}s")
    rows = grid_table().slice(0, 10)
    with server.flight() as client:
        # Far more than fits in the buffers between server and client.
        reading = client.do_get(ticket(server, "SELECT * FROM range(10000000)"))
        writer, reply = client.do_put(flight.FlightDescriptor.for_path("t"), rows.schema)
        writer.write_table(rows)
        wait_until(lambda: server.metric("quadlake_open_calls") == 2, "both calls")

        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: "draining" in cluster.logs(), "the drain")
        writer.write_table(rows)
        writer.done_writing()
        assert json.loads(reply.read().to_pybytes())["rows"] == 20
        writer.close()
        with pytest.raises(ConnectionError):
            server.get("/healthz")
        assert reading.read_all().num_rows == 10_000_000
    assert server.process.wait(PATIENCE_SECONDS) == 0
    assert "cutting off" not in cluster.logs()


def test_a_drain_that_runs_out_ends_queries_with_an_error(cluster: Cluster) -> None:
    server = cluster.serve("all", "--drain-time", "200ms")
    with server.flight() as client:
        stream = client.do_get(ticket(server, ENDLESS_WORK))
        server.process.send_signal(signal.SIGTERM)
        with pytest.raises(flight.FlightError):
            stream.read_all()
    assert server.process.wait(PATIENCE_SECONDS) == 0


def test_metrics_and_json_logs_record_calls(cluster: Cluster) -> None:
    server = cluster.serve("all", "--log-format", "json")
    server.put("t", grid_table().slice(0, 10))
    with server.flight() as client:
        client.do_get(window("t")).read_all()
        with pytest.raises(pa.ArrowInvalid):
            client.do_get(flight.Ticket(b'{"a\\n": 1}')).read_all()
    do_get = '{method="arrow.flight.protocol.FlightService/DoGet"'
    wait_until(lambda: server.metric(f"quadlake_call_seconds_count{do_get}") == 2, "both calls")
    assert server.metric(f'quadlake_calls_total{do_get},code="InvalidArgument"') == 1
    assert server.metric("process_resident_memory_bytes") > 1e6
    assert server.get("/quadlake.v1.Catalog/ListTables")[0] == 404

    server.process.terminate()
    server.process.wait()
    lines = [json.loads(line) for line in cluster.logs().splitlines()]
    assert lines[0]["address"] == server.url
    [failed] = [line for line in lines if line.get("code") == "InvalidArgument"]
    assert failed["method"].endswith("DoGet") and "ticket" in failed["error"]

    failure = cluster.run("serve", "--log-format", "json", "--listen", "127.0.0.1")
    assert failure.returncode == 1 and "HOST:PORT" in json.loads(failure.stderr)["error"]
