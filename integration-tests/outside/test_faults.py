"""The catalog, PostgreSQL and the object store fail, and the services carry on."""

import itertools
import os
import signal
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import psycopg
import pytest
from cluster import Cluster, Service, window
from fault_proxy import FaultProxy
from programs import PATIENCE_SECONDS, Postgres, Program, SeaweedS3, wait_until
from pyarrow import flight
from sample import grid_table

ROWS = grid_table().slice(0, 100)
CATALOG_RETRIES = "quadlake_catalog_retries_total"


@dataclass
class Stack:
    cluster: Cluster
    proxy: FaultProxy
    database: str
    catalog: Service
    ingest: Service
    # One query node that waits for a fault to pass, and one that soon gives up.
    patient: Service
    hasty: Service

    def new_table(self) -> str:
        """One that no node has in its cache."""
        name = f"t{next(_numbers)}"
        self.patient.put(name, ROWS)
        return name


_numbers = itertools.count()


@pytest.fixture(scope="module")
def stack(
    tmp_path_factory: pytest.TempPathFactory, postgres: Postgres, s3: SeaweedS3
) -> Iterator[Stack]:
    with FaultProxy(s3.port) as proxy, Cluster(tmp_path_factory.mktemp("faults")) as cluster:
        cluster.environment = s3.variables(proxy.port) | {
            "QUADLAKE_WAREHOUSE": s3.new_warehouse(),
            "QUADLAKE_RETRY_FOR": f"{PATIENCE_SECONDS}s",
        }
        database = postgres.new_database()
        catalog = cluster.serve("catalog", QUADLAKE_CATALOG=database)
        cluster.environment["QUADLAKE_CATALOG"] = catalog.url
        ingest = cluster.serve("ingest", "--no-compaction")
        patient = cluster.serve("query", "--ingest", ingest.url)
        hasty = cluster.serve("query", "--retry-for", "2s", AWS_TIMEOUT="1s")
        yield Stack(cluster, proxy, database, catalog, ingest, patient, hasty)
        assert postgres.PASSWORD not in cluster.logs()


def count(node: Service, table: str) -> int:
    with node.flight() as client:
        return int(client.do_get(window(table)).read_all().num_rows)


def recovers(node: Service, table: str, rows: int) -> None:
    def answers() -> bool:
        try:
            return count(node, table) == rows
        except flight.FlightUnavailableError:
            return False

    wait_until(answers, "the service to resume")


def outage(
    stack: Stack, begin: Callable[[], object], end: Callable[[], object], cause: str
) -> None:
    """A read and a write that can wait succeed, and a read that cannot is told why."""
    table, other = stack.new_table(), stack.new_table()
    with ThreadPoolExecutor() as threads:
        begin()
        try:
            read = threads.submit(count, stack.patient, table)
            write = threads.submit(stack.patient.put, other, ROWS)
            with pytest.raises(flight.FlightUnavailableError, match=cause):
                count(stack.hasty, table)
            assert not read.done() and not write.done()
        finally:
            end()
        assert read.result() == 100
        write.result()
    recovers(stack.hasty, other, 200)


def restart(stack: Stack, program: Program, cause: str) -> None:
    outage(stack, program.stop, program.start, cause)


def test_the_catalog_restarts(stack: Stack) -> None:
    before = stack.hasty.metric(CATALOG_RETRIES)
    restart(stack, stack.catalog, f"gave up on the catalog.*{stack.catalog.address}")
    assert stack.hasty.metric(CATALOG_RETRIES) - before < 20, "the pauses grow"


def test_the_catalog_freezes(stack: Stack) -> None:
    send = stack.catalog.process.send_signal
    outage(stack, lambda: send(signal.SIGSTOP), lambda: send(signal.SIGCONT), "did not answer")


def test_postgres_restarts(stack: Stack, postgres: Postgres) -> None:
    restart(stack, postgres, "gave up on the catalog")


def test_a_standby_is_not_used_until_it_is_promoted(stack: Stack, postgres: Postgres) -> None:
    def demote() -> None:
        postgres.stop()
        (postgres.folder / "data/standby.signal").touch()
        (postgres.folder / "data/standby.signal").chmod(0o666)
        postgres.start()

    def promote() -> None:
        with psycopg.connect(postgres.url) as connection:
            connection.execute("SELECT pg_promote()")

    outage(stack, demote, promote, "gave up on the catalog")


def test_postgres_is_slow(stack: Stack) -> None:
    with psycopg.connect(stack.database) as blocker:
        outage(
            stack,
            lambda: blocker.execute("LOCK quadlake.tables"),
            blocker.rollback,
            "did not answer",
        )


def test_the_object_store_restarts(stack: Stack, s3: SeaweedS3) -> None:
    def refuse_until_it_is_whole() -> None:
        # Just after its start, SeaweedFS answers before it has found its volumes.
        with stack.proxy.faulty(lambda _: 503):
            s3.start()

    outage(stack, s3.stop, refuse_until_it_is_whole, r"cannot read t\d+/")


@pytest.mark.parametrize("status", [500, 503])
def test_the_object_store_fails(stack: Stack, status: int) -> None:
    fault = stack.proxy.faulty(lambda _: status)
    outage(stack, fault.__enter__, lambda: fault.__exit__(None, None, None), f"retries.*{status}")
    assert stack.hasty.metric(f'quadlake_store_requests_total{{method="GET",status="{status}"') > 1


def test_the_object_store_is_slow(stack: Stack) -> None:
    fault = stack.proxy.stalled()
    outage(stack, fault.__enter__, lambda: fault.__exit__(None, None, None), "timed out")


def test_a_commit_outlasts_a_restart_of_the_catalog(stack: Stack) -> None:
    table, before = stack.new_table(), stack.ingest.metric(CATALOG_RETRIES)
    with ThreadPoolExecutor() as threads:
        with stack.proxy.stalled() as uploading:
            write = threads.submit(stack.patient.put, table, ROWS)
            assert uploading.wait(PATIENCE_SECONDS)
            stack.catalog.stop()
        try:
            retried = lambda: stack.ingest.metric(CATALOG_RETRIES) > before  # noqa: E731
            wait_until(lambda: write.done() or retried(), "the commit")
        finally:
            stack.catalog.start()
        write.result()
    assert count(stack.patient, table) == 200


def test_the_ingest_service_restarts(stack: Stack) -> None:
    table = stack.new_table()
    stack.ingest.stop()
    with pytest.raises(flight.FlightUnavailableError, match=stack.ingest.address):
        stack.patient.put(table, ROWS)
    assert count(stack.patient, table) == 100
    stack.ingest.start()
    stack.patient.put(table, ROWS)
    assert count(stack.patient, table) == 200


def test_two_catalogs_share_a_database(stack: Stack) -> None:
    catalog = stack.cluster.serve("catalog", QUADLAKE_CATALOG=stack.database)
    second = stack.cluster.serve("all", QUADLAKE_CATALOG=catalog.url)
    table = stack.new_table()
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda node: node.put(table, ROWS), [stack.patient, second] * 4))
    assert count(stack.patient, table) == count(second, table) == 900


def test_the_catalogs_suite_passes_on_postgres(postgres: Postgres) -> None:
    if not (suite := os.environ.get("QUADLAKE_CATALOG_SUITE")):
        pytest.skip("needs QUADLAKE_CATALOG_SUITE")
    environment = os.environ | {"QUADLAKE_TEST_POSTGRES": postgres.url}
    command = [suite, "--include-ignored"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and " 0 passed" not in done.stdout, done.stdout + done.stderr
