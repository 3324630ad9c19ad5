"""Fixtures that run the binary under test, as `integration-tests/outside.sh` sets it up."""

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from cluster import Cluster, make_certificates
from fault_proxy import FaultProxy
from programs import Postgres, SeaweedS3
from pyarrow import flight
from sample import grid_table, put


@dataclass(frozen=True)
class Lake:
    """A warehouse, and the `quadlake` commands that work on it."""

    warehouse: Path

    def command(self, *args: str | Path) -> list[str | Path]:
        return [os.environ["QUADLAKE_BIN"], "--warehouse", self.warehouse, *args]

    def run(self, *args: str | Path) -> str:
        """Runs a command that must succeed, and returns its standard output."""
        done = subprocess.run(self.command(*args), capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    @contextmanager
    def start(self, *args: str) -> Iterator[tuple[str, int]]:
        """Runs `quadlake serve` on a free port, and yields its `grpc://` address and process id."""
        command = self.command("serve", *args, "--listen", "127.0.0.1:0")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout is not None
                ready = process.stdout.readline()
                assert "grpc://" in ready, "the server did not start"
                yield ready.split()[-1], process.pid
            finally:
                process.kill()

    @contextmanager
    def serve(self, *args: str) -> Iterator[str]:
        """Like `start`, with the address alone."""
        with self.start(*args) as (address, _):
            yield address

    @contextmanager
    def serve_with_workers(self, count: int) -> Iterator[str]:
        """Like `serve`, with `count` worker processes behind the server."""
        with ExitStack() as stack:
            workers = [stack.enter_context(self.serve("worker")) for _ in range(count)]
            flags = ["--workers", ",".join(workers)] if workers else []
            yield stack.enter_context(self.serve(*flags))


@pytest.fixture
def lake(tmp_path: Path) -> Lake:
    return Lake(tmp_path / "warehouse")


@pytest.fixture(scope="module")
def module_lake(tmp_path_factory: pytest.TempPathFactory) -> Lake:
    """One warehouse for all the tests of a file."""
    return Lake(tmp_path_factory.mktemp("lake") / "warehouse")


@pytest.fixture(scope="module")
def grid_server(module_lake: Lake) -> Iterator[tuple[str, int]]:
    """The address and process id of a server that has the table `grid`."""
    with module_lake.start() as started:
        with flight.connect(started[0]) as client:
            put(client, "grid", grid_table())
        yield started


@pytest.fixture
def server(grid_server: tuple[str, int]) -> str:
    return grid_server[0]


@pytest.fixture
def client(server: str) -> Iterator[flight.FlightClient]:
    with flight.connect(server) as client:
        yield client


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory: pytest.TempPathFactory) -> Iterator[SeaweedS3]:
    with SeaweedS3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def proxy(s3: SeaweedS3) -> Iterator[FaultProxy]:
    with FaultProxy(s3.port) as proxy:
        yield proxy


@pytest.fixture(scope="session")
def certificates(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return make_certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def cluster(tmp_path: Path) -> Iterator[Cluster]:
    with Cluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def test_data() -> Path:
    if "QUADLAKE_TEST_DATA" not in os.environ:
        pytest.skip("needs QUADLAKE_TEST_DATA")
    return Path(os.environ["QUADLAKE_TEST_DATA"])


@pytest.fixture(scope="session")
def gdal() -> Callable[..., str]:
    """Runs one of GDAL's programs, as in `gdal("ogrinfo", "-json", path)`."""
    root = Path(os.environ["QUADLAKE_GDAL_ENV"])
    # What activating the conda environment would set.
    environment = os.environ | {
        "GDAL_DRIVER_PATH": str(root / "lib/gdalplugins"),
        "GDAL_DATA": str(root / "share/gdal"),
        "PROJ_DATA": str(root / "share/proj"),
    }

    def run(program: str, *args: str | Path) -> str:
        command = [root / "bin" / program, *args]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
