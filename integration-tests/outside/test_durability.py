"""Nothing is lost, doubled or half seen: through kills, a full disk, and a restored catalog."""

import itertools
import os
import random
import shutil
import sqlite3
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from adbc_driver_manager import Error as AdbcError
from conftest import Lake
from pyarrow import flight
from writing import Session, connected, points

KILLS = 200
BATCH = 20
FORCED_VACUUM = ("vacuum", "--keep", "0", "--force")


class Ledger:
    """Writers and a reader of one table. A batch is new rows; the rows of batch -1 are upserted."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.numbers = itertools.count()
        self.acknowledged: set[int] = set()
        self.version = 0
        self.failures = 0
        self.stop = threading.Event()

    @staticmethod
    def batch(number: int, version: int = 0) -> pa.Table:
        return points(range(number * BATCH, (number + 1) * BATCH), batch=number, version=version)

    def send(self, rows: pa.Table, **options: str) -> None:
        deadline = time.monotonic() + 60
        while True:
            try:
                with connected(self.address) as db:
                    db.put("t", rows, **options)
                return
            except (flight.FlightError, pa.ArrowException, AdbcError):
                self.failures += 1
                assert time.monotonic() < deadline
                time.sleep(0.05)

    def append(self) -> None:
        number = next(self.numbers)
        self.send(self.batch(number), request_id=str(number))
        self.acknowledged.add(number)

    def upsert(self) -> None:
        self.send(self.batch(-1, self.version + 1), mode="upsert", key="id")
        self.version += 1

    def check(self, db: Session) -> set[int]:
        acknowledged, version = set(self.acknowledged), self.version
        found = db.rows(
            "SELECT batch, count(*), count(DISTINCT id), min(version), max(version) "
            "FROM t GROUP BY 1"
        )
        for batch, rows, distinct, oldest, newest in found:
            assert (rows, distinct, oldest) == (BATCH, BATCH, newest), batch
            assert batch != -1 or oldest >= version
        batches = {row[0] for row in found}
        assert batches >= acknowledged | {-1}
        return batches - {-1}

    def repeat(self, work: Callable[[], object]) -> None:
        try:
            while not self.stop.wait(0.05):
                work()
        finally:
            self.stop.set()


def wait_for(lake: Lake, pattern: str) -> None:
    deadline = time.monotonic() + 20
    while not list(lake.warehouse.glob(pattern)):
        assert time.monotonic() < deadline, pattern
        time.sleep(0.05)


def lapse_leases(lake: Lake) -> None:
    """Spares the test five minutes."""
    with (
        closing(sqlite3.connect(lake.warehouse / "catalog.sqlite", timeout=60)) as catalog,
        catalog,
    ):
        catalog.execute("UPDATE leases SET held_until_ms = 0 WHERE held_until_ms IS NOT NULL")


def test_nothing_is_lost_or_doubled_by_kills_at_random_moments(lake: Lake, tmp_path: Path) -> None:
    ledger, kills = Ledger(""), []

    def kill_server(chance: random.Random) -> None:
        with lake.serve() as ledger.address:
            time.sleep(chance.uniform(0, 0.6))
        kills.append("serve")

    def kill_command(chance: random.Random, usual: list[float], *args: str | Path) -> None:
        """Kills within about the time that the command took last. One that ends must succeed."""
        began = time.monotonic()
        with subprocess.Popen(
            lake.command(*args), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as process:
            try:
                _, errors = process.communicate(timeout=chance.uniform(0.2, 1.2) * usual[0])
                # A forced vacuum spares no reader, and compaction is one.
                assert process.returncode == 0 or b"not found" in errors or b"no file" in errors, (
                    errors
                )
                usual[0] = time.monotonic() - began
            except subprocess.TimeoutExpired:
                process.kill()
                kills.append(str(args[0]))
                usual[0] *= 1.1

    def killer(seed: int, kind: str) -> None:
        chance, usual = random.Random(seed), [0.2]

        def load() -> None:
            number, path = next(ledger.numbers), tmp_path / "batch.parquet"
            pq.write_table(ledger.batch(number), path)
            args = ("ingest", "t", str(path), "--mode", "append", "--request-id", str(number))
            kill_command(chance, usual, *args)
            lake.run(*args)
            ledger.acknowledged.add(number)

        def vacuum() -> None:
            kill_command(chance, usual, *FORCED_VACUUM)

        ledger.repeat({
            "serve": lambda: kill_server(chance),
            "ingest": load,
            "compact": lambda: kill_command(chance, usual, "compact", "t", "--full"),
            "vacuum": vacuum,
        }[kind])  # fmt: skip

    with (
        lake.serve("--no-compaction") as stable,
        connected(stable) as db,
        ThreadPoolExecutor(9) as pool,
    ):
        db.put("t", ledger.batch(-1), key="id")
        ledger.address, reads = stable, []

        def read() -> None:
            try:
                reads.append(len(ledger.check(db)))
            except (AdbcError, OSError) as error:
                assert "not found" in str(error) or "no file" in str(error)

        kinds = ["serve", "ingest", "compact", "vacuum"]
        killers = [pool.submit(killer, seed, kind) for seed, kind in enumerate(kinds)]
        others = [
            pool.submit(ledger.repeat, w) for w in [ledger.append] * 3 + [ledger.upsert, read]
        ]
        while len(kills) < KILLS and not ledger.stop.wait(0.1):
            pass
        ledger.stop.set()
        try:
            for task in killers:
                task.result()
        finally:
            ledger.address = stable
        for task in others:
            task.result()

        print(
            {kind: kills.count(kind) for kind in kinds},
            len(ledger.acknowledged),
            ledger.version,
            len(reads),
        )
        assert ledger.check(db) == ledger.acknowledged
        assert set(kills) == set(kinds) and len(set(reads)) > 5
        lapse_leases(lake)
        assert db.command(*FORCED_VACUUM).stderr == ""
        assert sorted((lake.warehouse / "t").iterdir()) == sorted(db.files("t"))


def test_a_full_disk_fails_writes_cleanly_until_there_is_room(lake: Lake) -> None:
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"], check=False).returncode:
        pytest.skip("needs a mount namespace, for a small disk of its own")
    lake.warehouse.mkdir()
    script = 'mount -t tmpfs -o size=32m tmpfs "$0" && exec "$@"'
    command = [
        *private,
        "sh",
        "-c",
        script,
        lake.warehouse,
        *lake.command("serve", "--listen", "127.0.0.1:0"),
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        assert server.stdout is not None
        ledger, chance = Ledger(server.stdout.readline().split()[-1]), random.Random(1)
        # As the server sees it.
        filler = Path(f"/proc/{server.pid}/root{lake.warehouse}/filler")
        with connected(ledger.address) as db, ThreadPoolExecutor(5) as pool:
            try:
                db.put("t", ledger.batch(-1), key="id")
                work = [ledger.append, ledger.append, ledger.upsert, lambda: ledger.check(db)]
                work.append(lambda: db.command("compact", "t"))
                tasks = [pool.submit(ledger.repeat, each) for each in work]
                for _ in range(12):
                    room = os.statvfs(filler.parent)
                    assert room.f_blocks * room.f_frsize == 32 << 20
                    with suppress(OSError):
                        filler.write_bytes(
                            bytes(max(0, room.f_bavail * room.f_frsize - chance.randrange(30_000)))
                        )
                    time.sleep(0.4)
                    filler.unlink(missing_ok=True)
                    time.sleep(0.15)
                ledger.stop.set()
                for task in tasks:
                    task.result()
                assert ledger.failures > 0
                assert ledger.check(db) == ledger.acknowledged
                db.run("compact", "t", "--full")
                assert ledger.check(db) == ledger.acknowledged
            finally:
                ledger.stop.set()
                server.kill()


def test_vacuum_spares_history_unfinished_loads_and_strangers(lake: Lake) -> None:
    with (
        lake.serve("--no-compaction", "--memory-limit", "256MB") as address,
        connected(address) as db,
    ):
        first = db.put("t", points([1]))["snapshot"]
        db.put("t", points([2]), mode="replace")
        strangers = [lake.warehouse / "t" / name for name in ("notes.txt", f"{'0' * 32}.parquet")]
        for path in strangers:
            path.write_text("mine")
        assert "deleted 0 files" in db.run("vacuum", "t")
        assert db.one(f"SELECT id FROM snapshot('t', {first})") == 1
        assert "--force" in db.command("vacuum", "--keep", "1h").stderr

        # Unsorted rows reach the disk before their load ends.
        rows = points(range(100_000), filler="x" * 700)
        headers = [(b"quadlake-sort-by", b"none"), (b"quadlake-row-group-size", b"300")]
        for table, lapses in [("slow", False), ("dead", True)]:
            call = flight.FlightCallOptions(headers=headers)
            writer, _ = db.flight.do_put(flight.FlightDescriptor.for_path(table), rows.schema, call)
            writer.write_table(rows)
            wait_for(lake, f"{table}/*.parquet")
            if lapses:
                lapse_leases(lake)
            assert "notes.txt" in db.command(*FORCED_VACUUM).stderr
            if lapses:
                with pytest.raises(pa.ArrowException, match="lost its lease"):
                    writer.close()
            else:
                writer.close()
        assert db.one("SELECT sum(id) FROM slow") == sum(range(100_000))
        assert not list((lake.warehouse / "dead").iterdir())
        assert sorted((lake.warehouse / "t").iterdir()) == sorted(db.files("t") + strangers)
        with pytest.raises(AdbcError, match="expired"):
            db.one(f"SELECT id FROM snapshot('t', {first})")


def test_a_backup_restores_and_newer_files_are_only_reported(
    lake: Lake, tmp_path: Path, gdal: Callable[..., str]
) -> None:
    backup, catalog = Lake(tmp_path / "backup"), lake.warehouse / "catalog.sqlite"
    backup.warehouse.mkdir()
    with lake.serve("--no-compaction") as address, connected(address) as db:
        db.put("t", points([1, 2]))
        # This load holds its lease while the backup is made, and commits afterwards.
        rows = points(range(100_000))
        writer, _ = db.flight.do_put(flight.FlightDescriptor.for_path("t"), rows.schema)
        writer.write_table(rows)
        wait_for(lake, "t/*.lease")
        gdal("sqlite3", catalog, f".backup {backup.warehouse}/catalog.sqlite")
        copy = """tar -C "$0" --exclude 'catalog.sqlite*' -cf - . | tar -C "$1" -xf -"""
        subprocess.run(["sh", "-c", copy, lake.warehouse, backup.warehouse], check=True)
        writer.close()
        db.put("t", points([3]))
        newer = db.files("t")[1:]
    assert backup.run("sql", "--format", "csv", "SELECT sum(id) AS s FROM t") == "s\n3\n"

    for path in lake.warehouse.glob("catalog.sqlite*"):
        path.unlink()
    gdal("sqlite3", backup.warehouse / "catalog.sqlite", f".backup {catalog}")
    lapse_leases(lake)
    done = subprocess.run(lake.command(*FORCED_VACUUM), capture_output=True, text=True, check=True)
    assert len(newer) == 2 and all(path.exists() and path.name in done.stderr for path in newer)
    lake.run("ingest", "t", *newer, "--mode", "append")
    assert lake.run("sql", "--format", "csv", "SELECT count(*) AS n FROM t") == "n\n100003\n"
