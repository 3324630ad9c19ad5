"""Tokens, rights and TLS, on a cluster whose services know each other by mutual TLS."""

import socket
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from adbc_driver_flightsql import dbapi
from cluster import Cluster, Service, bearer, make_certificates, window
from programs import free_port, wait_until
from pyarrow import flight
from sample import grid_table

RIGHTS = {
    "reader": "read",
    "mapper": "read:Roads",
    "sensor": "write:readings,write:notes",
    "keeper": "admin:readings,admin:notes",
    "monitor": "metrics",
}
TOKENS = {name: f"token-of-the-{name}-0123" for name in [*RIGHTS, "service"]}
ROWS = grid_table().slice(0, 10)


@dataclass
class Secured:
    cluster: Cluster
    query: Service
    inner: list[Service]
    authority: Path

    def command(self, holder: str, *args: str | Path) -> str:
        """The output and errors of a command of a client, who has no certificate."""
        flags: list[str | Path] = ["--server", self.query.url, "--tls-ca", self.authority]
        done = Cluster(self.cluster.folder).run(*flags, "--token", TOKENS[holder], *args)
        return done.stdout + done.stderr


def tls_variables(ca: str, cert: str, key: str) -> dict[str, str]:
    return {
        "QUADLAKE_TLS_CA": ca,
        "QUADLAKE_TLS_CERT": cert,
        "QUADLAKE_TLS_KEY": key,
        "QUADLAKE_TLS_CLIENT_CERT": cert,
        "QUADLAKE_TLS_CLIENT_KEY": key,
    }


@pytest.fixture(scope="module")
def secured(tmp_path_factory: pytest.TempPathFactory, certificates: Path) -> Iterator[Secured]:
    with Cluster(tmp_path_factory.mktemp("secured")) as cluster:
        ca, cert, key = (str(certificates / name) for name in ("ca.crt", "tls.crt", "tls.key"))
        cluster.environment = tls_variables(ca, cert, key) | {
            "QUADLAKE_TOKEN": TOKENS["service"],
            "QUADLAKE_LOG": "debug",
        }
        mutual = ["--tls-client-ca", ca]
        catalog = cluster.serve("catalog", *mutual)
        cluster.environment["QUADLAKE_CATALOG"] = catalog.url
        ingest = cluster.serve("ingest", *mutual)
        worker = cluster.serve("worker", *mutual)
        # Only the query node knows the clients' tokens.
        lines = ";".join(f"{name} {TOKENS[name]} {rights}" for name, rights in RIGHTS.items())
        others = ["--ingest", ingest.url, "--workers", worker.url, "--workers-from", "1B"]
        query = cluster.serve("query", *others, QUADLAKE_TOKENS=lines)
        for table in ("Roads", "salaries", "notes"):
            query.put(table, ROWS, TOKENS["service"])
        pq.write_table(ROWS, cluster.folder / "rows.parquet")
        yield Secured(cluster, query, [catalog, ingest, worker], Path(ca))


def test_a_call_needs_a_valid_token(secured: Secured) -> None:
    with secured.query.flight() as client:
        for options, cause in [(None, "needs a token"), (bearer("x" * 20), "not valid")]:
            with pytest.raises(flight.FlightUnauthenticatedError, match=cause):
                client.do_get(window("Roads"), options).read_all()
        with pytest.raises(flight.FlightUnauthorizedError):
            list(client.list_flights(options=bearer(TOKENS["monitor"])))
    assert secured.query.get("/healthz")[0] == 200
    assert secured.query.get("/metrics")[0] == 401
    assert secured.query.metric("quadlake_calls_total", TOKENS["monitor"]) > 0


def test_a_token_can_be_the_password_of_a_login(secured: Secured) -> None:
    with secured.query.flight() as client:
        header = client.authenticate_basic_token("anyone", TOKENS["reader"])
        options = flight.FlightCallOptions(headers=[header])
        assert client.do_get(window("Roads"), options).read_all().num_rows == 10
        with pytest.raises(flight.FlightUnauthenticatedError):
            client.authenticate_basic_token("anyone", "a wrong password")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM salaries",
        "SELECT * FROM SALARIES",
        "SELECT * FROM quadlake.public.salaries",
        "SELECT * FROM no_such_table",
        "SELECT (SELECT max(id) FROM salaries) FROM roads",
        "WITH roads AS (SELECT * FROM salaries) SELECT * FROM roads",
        "EXPLAIN ANALYZE SELECT * FROM salaries",
        "DESCRIBE salaries",
        "SELECT * FROM snapshot('salaries', 2)",
        # So long that it is planned on another thread.
        f"SELECT * FROM salaries WHERE id IN ({', '.join(map(str, range(1000)))})",
    ],
    ids=lambda sql: sql[:40],
)
def test_no_statement_reaches_a_table_outside_the_rights(secured: Secured, sql: str) -> None:
    with pytest.raises(dbapi.Error, match='"mapper" has no read right'):
        secured.query.sql(sql, TOKENS["mapper"])


def test_a_token_sees_only_its_tables(secured: Secured) -> None:
    query, token = secured.query, TOKENS["mapper"]
    assert query.sql("SELECT count(*) FROM roads", token) == [(10,)]
    for view in ("tables", "columns"):
        sql = f"SELECT DISTINCT table_name FROM information_schema.{view}"
        assert query.sql(f"{sql} WHERE table_schema = 'public'", token) == [("Roads",)]
    with query.cursor(token) as cursor:
        assert "salaries" not in str(cursor.connection.adbc_get_objects().read_all().to_pylist())
    with query.flight() as client:
        listed = client.list_flights(options=bearer(token))
        assert [one.descriptor.path for one in listed] == [[b"Roads"]]
        with pytest.raises(flight.FlightUnauthorizedError):
            client.do_get(window("salaries"), bearer(token)).read_all()
    listing = secured.command("mapper", "tables")
    assert "Roads" in listing and "salaries" not in listing
    assert "10" not in secured.command("mapper", "describe", "salaries")


def test_a_ticket_carries_no_rights(secured: Secured) -> None:
    with secured.query.cursor(TOKENS["reader"]) as issuer:
        [ticket], _ = issuer.adbc_execute_partitions("SELECT * FROM salaries")
        with (
            secured.query.cursor(TOKENS["mapper"]) as other,
            pytest.raises(dbapi.Error, match="no read right"),
        ):
            other.adbc_read_partition(ticket)
        issuer.adbc_read_partition(ticket)
        assert len(issuer.fetchall()) == 10


def test_a_write_needs_its_right_on_the_ingest_service_too(secured: Secured) -> None:
    secured.query.put("readings", ROWS, TOKENS["sensor"])
    assert "error" not in secured.command("sensor", "sql", "DELETE FROM readings WHERE id = 1")
    for holder, table in [("reader", "readings"), ("sensor", "Roads"), ("sensor", "other")]:
        with pytest.raises(flight.FlightUnauthorizedError, match="no write right"):
            secured.query.put(table, ROWS, TOKENS[holder])
        load = ["ingest", table, "rows.parquet", "--mode", "append"]
        assert "no write right" in secured.command(holder, *load)

    replace = ["ingest", "readings", "rows.parquet", "--mode", "replace"]
    assert "no admin right" in secured.command("sensor", *replace)
    assert "error" not in secured.command("keeper", *replace)
    counts = "SELECT count(*) FROM readings UNION ALL SELECT count(*) FROM roads"
    assert secured.query.sql(counts, TOKENS["reader"]) == [(10,), (10,)]


@pytest.mark.parametrize(
    ("holder", "args"),
    [
        ("sensor", ["sql", "INSERT INTO notes SELECT * FROM salaries"]),
        ("sensor", ["sql", "CREATE TABLE copy AS SELECT * FROM notes"]),
        ("sensor", ["sql", "DELETE FROM notes WHERE id IN (SELECT id FROM salaries)"]),
        ("sensor", ["sql", "CREATE OR REPLACE TABLE notes AS SELECT 1 AS a"]),
        ("sensor", ["sql", "DROP TABLE notes"]),
        ("sensor", ["sql", "ALTER TABLE notes DROP COLUMN name"]),
        ("keeper", ["sql", "ALTER TABLE notes RENAME TO other"]),
        ("reader", ["sql", "UPDATE notes SET id = 0"]),
        ("reader", ["sql", "DELETE FROM notes"]),
        ("sensor", ["compact", "notes"]),
        ("sensor", ["vacuum", "notes"]),
        ("sensor", ["history", "salaries"]),
        ("sensor", ["files", "salaries"]),
    ],
    ids=str,
)
def test_a_change_needs_its_right(secured: Secured, holder: str, args: list[str]) -> None:
    assert f'the token of "{holder}" has no' in secured.command(holder, *args)
    assert secured.query.sql("SELECT sum(id) FROM notes", TOKENS["sensor"]) == [(45,)]


def test_inner_services_need_a_certificate_and_a_token(secured: Secured, tmp_path: Path) -> None:
    def identity(folder: Path) -> list[str | Path]:
        return ["--tls-client-cert", folder / "tls.crt", "--tls-client-key", folder / "tls.key"]

    own, foreign = identity(secured.authority.parent), identity(make_certificates(tmp_path))
    token = ["--token", TOKENS["service"]]
    for service in secured.inner:
        assert service.get("/healthz")[0] == 200
        assert service.get("/metrics", TOKENS["service"])[0] == 401
        for flags, cause in [
            (token, "needs a client certificate"),
            (own, "needs a token"),
            ([*own, "--token", TOKENS["reader"]], "not valid"),
            ([*foreign, *token, "--retry-for", "1s"], "cannot reach"),
        ]:
            target: list[str | Path] = ["--server", service.url, "--tls-ca", secured.authority]
            assert cause in Cluster(tmp_path).run("tables", *target, *flags).stderr


def test_a_client_trusts_only_its_authority(secured: Secured, tmp_path: Path) -> None:
    other = make_certificates(tmp_path) / "ca.crt"
    done = Cluster(tmp_path).run("tables", "--server", secured.query.url, "--tls-ca", other)
    assert "invalid peer certificate" in done.stderr


def test_the_most_detailed_log_has_no_token(secured: Secured) -> None:
    secured.query.sql("SELECT count(*) FROM roads", TOKENS["reader"])
    logs = secured.cluster.logs()
    assert "reader" in logs and "token-of-the" not in logs and "PRIVATE KEY" not in logs


def test_the_tokens_follow_their_file(cluster: Cluster) -> None:
    def write(text: str) -> None:
        (cluster.folder / "next").write_text(text)
        (cluster.folder / "next").replace(cluster.folder / "tokens")

    old, new = TOKENS["reader"], TOKENS["mapper"]
    write(f"old {old} read")
    server = cluster.serve("all", "--tokens-file", "tokens")
    write(f"new {new} read")
    wait_until(lambda: server.get("/metrics", new)[0] == 200, "the new token")
    assert server.get("/metrics", old)[0] == 401

    write(f"{old} read")
    wait_until(lambda: "tokens, line 1" in cluster.logs(), "the complaint")
    assert server.get("/metrics", new)[0] == 200 and old not in cluster.logs()

    write("")
    wait_until(lambda: server.get("/metrics", new)[0] == 401, "the last token to go")
    assert server.get("/metrics")[0] == 401


def test_renewed_certificates_apply_without_a_restart(cluster: Cluster) -> None:
    def mount(version: str) -> None:
        """As a kubelet does it."""
        (cluster.folder / "next").symlink_to(make_certificates(cluster.folder / version))
        (cluster.folder / "next").replace(cluster.folder / "tls")

    mount("old")
    ca, cert, key = (
        str(cluster.folder / "tls" / name) for name in ("ca.crt", "tls.crt", "tls.key")
    )
    cluster.environment = tls_variables(ca, cert, key)
    catalog = cluster.serve("catalog", "--tls-client-ca", ca)
    node = cluster.serve("all", "--catalog", catalog.url)
    node.put("t", ROWS)
    with node.flight() as opened_before:
        assert opened_before.do_get(window("t")).read_all().num_rows == 10
        mount("new")
        renewals = ["server's certificates have changed", "client's certificates have changed"]
        wait_until(lambda: all(line in node.log.read_text() for line in renewals), "the renewal")
        assert opened_before.do_get(window("t")).read_all().num_rows == 10

    # The node has to connect again, to a catalog that knows only the new authority.
    catalog.stop()
    catalog.start()
    assert node.sql("SELECT count(*) FROM t") == [(10,)]

    Path(key).write_bytes((cluster.folder / "old/tls.key").read_bytes())
    wait_until(lambda: "server's certificates stay" in node.log.read_text(), "the complaint")
    assert node.sql("SELECT count(*) FROM t") == [(10,)]


def test_a_probe_may_insist_on_http_1(secured: Secured) -> None:
    trust = ssl.create_default_context(cafile=secured.authority)
    trust.set_alpn_protocols(["http/1.1"])
    host, port = secured.query.address.split(":")
    with trust.wrap_socket(
        socket.create_connection((host, int(port))), server_hostname=host
    ) as tls:
        tls.sendall(b"GET /healthz HTTP/1.1\r\nHost: lake\r\n\r\n")
        assert tls.recv(100).startswith(b"HTTP/1.1 200")


def test_rights_hold_within_one_process(cluster: Cluster) -> None:
    server = cluster.serve("all", QUADLAKE_TOKENS=f"sensor {TOKENS['sensor']} write:readings")
    server.put("readings", pa.table({"a": [1]}), TOKENS["sensor"])
    with pytest.raises(flight.FlightUnauthorizedError):
        server.put("other", pa.table({"a": [1]}), TOKENS["sensor"])


def test_a_wrong_key_stops_the_start(cluster: Cluster, certificates: Path) -> None:
    other = make_certificates(cluster.folder / "other")
    serve = ["serve", "--listen", "127.0.0.1:0", "--tls-cert", str(certificates / "tls.crt")]
    for key, cause in [
        (other / "tls.key", "cannot serve TLS"),
        (other / "tls.crt", "no PRIVATE KEY"),
        ((other / "tls.key").read_text(), "not its content"),
    ]:
        done = cluster.run(*serve, QUADLAKE_TLS_KEY=str(key))
        assert cause in done.stderr and "BEGIN" not in done.stderr


def test_no_error_shows_a_password(cluster: Cluster) -> None:
    nowhere = f"127.0.0.1:{free_port()}"
    cluster.environment = {
        "QUADLAKE_RETRY_FOR": "200ms",
        "AWS_ACCESS_KEY_ID": "key",
        "AWS_SECRET_ACCESS_KEY": "secret",
        "AWS_ENDPOINT_URL": f"http://{nowhere}",
    }
    for flags in [
        ["--catalog", f"mysql://user:hunter2@{nowhere}/db"],
        ["--catalog", "user=me password=hunter2"],
        ["--server", f"grpc://user:hunter2@{nowhere}"],
        ["--warehouse", "s3://key:hunter2@lake/a", "--catalog", "sqlite:c"],
        ["--warehouse", "s3://key:hunter2@lake/a"],
    ]:
        done = cluster.run("tables", *flags)
        assert done.returncode != 0 and "***" in done.stderr and "hunter2" not in done.stderr
    variables = dict.fromkeys(["QUADLAKE_TOKEN", "QUADLAKE_CATALOG"], "hunter2")
    assert "hunter2" not in cluster.run("serve", "--help", **variables).stdout
