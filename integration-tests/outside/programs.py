"""Other people's servers, on loopback: PostgreSQL, and SeaweedFS for S3."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import psycopg

# Only a hang takes this long, however busy the machine is.
PATIENCE_SECONDS = 90

# No credentials, proxies or settings of whoever runs the tests.
BARE_ENVIRONMENT = {name: os.environ[name] for name in ("PATH", "TMPDIR") if name in os.environ}

_unused_ports = iter(random.sample(range(15000, 32000), 17000))


def free_port() -> int:
    """Below the ports that the system hands out, so that it stays free while a server restarts."""
    for port in _unused_ports:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise RuntimeError("no port is free")


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)


def ops_program(name: str) -> Path:
    return Path(os.environ["QUADLAKE_OPS_ENV"]) / "bin" / name


class Program:
    """A server that can be stopped and started again, with its output in `log`."""

    user: str | None = None
    stop_signal = signal.SIGKILL

    def __init__(
        self, command: list[str | Path], log: Path, environment: dict[str, str] | None = None
    ) -> None:
        self.command, self.log = command, log
        self.environment = BARE_ENVIRONMENT | (environment or {})

    def is_ready(self) -> bool:
        """May also raise an error that means "not yet"."""
        return True

    def launch(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.environment,
                cwd=self.log.parent,
                user=self.user,
                stdout=log,
                stderr=log,
            )

    def wait_ready(self) -> None:
        def has_started() -> bool:
            assert self.process.poll() is None, self.log.read_text()[-4000:]
            with suppress(OSError, psycopg.OperationalError):
                return self.is_ready()
            return False

        try:
            wait_until(has_started, f"{self.command[0]} to start")
        except BaseException:
            self.stop()
            raise

    def start(self) -> None:
        self.launch()
        self.wait_ready()

    def stop(self) -> None:
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Postgres(Program):
    PASSWORD = "catalog-password"
    # It refuses to run as root.
    user = "nobody" if os.getuid() == 0 else None
    # Its children would outlive a SIGKILL. This too is a crash, with recovery at the next start.
    stop_signal = signal.SIGQUIT

    def __init__(self) -> None:
        programs = Path(os.environ["QUADLAKE_GDAL_ENV"]) / "bin"
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        if self.user:
            shutil.chown(self.folder, self.user)
        subprocess.run(
            [programs / "initdb", "-D", "data", "-U", "postgres", "-E", "UTF8", "--no-sync"],
            env=BARE_ENVIRONMENT,
            cwd=self.folder,
            user=self.user,
            check=True,
            capture_output=True,
        )
        self.url = self._url("postgres")
        super().__init__(
            [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port)]
            + ["-k", "", "--fsync=off", "--max_connections=400"],
            self.folder / "log",
            {"PROJ_DATA": str(programs.parent / "share/proj")},
        )

    def _url(self, database: str) -> str:
        return f"postgres://postgres:{self.PASSWORD}@127.0.0.1:{self.port}/{database}"

    def is_ready(self) -> bool:
        psycopg.connect(self.url).close()
        return True

    def new_database(self) -> str:
        """Makes an empty database, and returns its URL."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}".encode())
        return self._url(name)

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)


class SeaweedS3(Program):
    """One bucket, `lake`. Requests must be signed with the keys of `variables`."""

    ACCESS_KEY, SECRET_KEY = "quadlake-tests", "secret-key-of-the-test-bucket"

    def __init__(self, folder: Path) -> None:
        keys = {"accessKey": self.ACCESS_KEY, "secretKey": self.SECRET_KEY}
        identity = {"name": "tests", "credentials": [keys], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        parts = ("master", "volume", "filer", "s3")
        ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
        self.port, self._filer_port = ports["s3.port"], ports["filer.port"]
        self._sockets = [
            Path(f"/tmp/seaweedfs-{p}-grpc-{ports[f'{p}.port.grpc']}.sock") for p in parts
        ]
        super().__init__(
            [ops_program("weed"), "server", "-dir=.", "-ip=127.0.0.1", "-s3", "-s3.config=s3.json"]
            + [
                "-master.telemetry=false",
                "-master.peers=none",
                "-master.resumeState=false",
                "-s3.port.iceberg=0",
            ]
            + ["-master.volumeSizeLimitMB=200", "-volume.max=32", "-volume.minFreeSpace=100MiB"]
            + ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
            + [f"-{name}={port}" for name, port in ports.items()],
            folder / "log",
            # It can stall for 15 seconds while it makes several volumes.
            {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"},
        )

    def variables(self, port: int | None = None) -> dict[str, str]:
        """Static keys and a loopback endpoint: this server's, or that of a proxy on `port`."""
        return {
            "AWS_ACCESS_KEY_ID": self.ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": self.SECRET_KEY,
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port or self.port}",
        }

    def stop(self) -> None:
        super().stop()
        for left_behind in self._sockets:
            left_behind.unlink(missing_ok=True)

    def new_warehouse(self) -> str:
        return f"s3://lake/{uuid.uuid4().hex}"

    def is_ready(self) -> bool:
        socket.create_connection(("127.0.0.1", self.port)).close()
        self._filer("s3://lake/ready", "PUT", b"yes")
        return self.read("s3://lake/ready") == b"yes"

    def read(self, url: str) -> bytes:
        return self._filer(url, "GET")

    def write(self, url: str, content: bytes) -> None:
        self._filer(url, "PUT", content)

    def list(self, url: str) -> list[str]:
        entries = json.loads(self._filer(url + "/", "GET"))["Entries"] or []
        return [entry["FullPath"].replace("/buckets/", "s3://") for entry in entries]

    def _filer(self, url: str, method: str, body: bytes | None = None) -> bytes:
        """Goes in by SeaweedFS's own door, not by S3's."""
        address = url.replace("s3://", f"http://127.0.0.1:{self._filer_port}/buckets/")
        request = urllib.request.Request(
            address, body, {"Accept": "application/json"}, method=method
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=PATIENCE_SECONDS) as response:
            return bytes(response.read())
