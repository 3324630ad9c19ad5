"""What every engine offers."""

import os
import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.model import Query, Settings, Table, Window

# An Arrow table, or a list of tuples: whatever the engine's client gives without conversion.
Answer = Any


class Client:
    """One connection."""

    def query(self, query: Query) -> Answer:
        raise NotImplementedError("this engine runs only windows")

    def window(self, window: Window) -> Answer:
        raise NotImplementedError("this engine runs no windows")


class Engine(ABC):
    """An engine, with its layouts in one folder."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self.settings = settings
        self.folder = folder
        self.servers: list[subprocess.Popen[bytes]] = []
        self.command_peak_bytes = 0

    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def load(self, table: Table) -> None:
        """Makes the best layout that this engine can make for itself."""

    def start(self) -> None:  # noqa: B027
        """Starts the servers, if the engine has any."""

    @abstractmethod
    def connect(self, tables: Sequence[Table]) -> Client: ...

    def file(self, table: Table) -> Path:
        return self.folder / f"{table.name}.parquet"

    def run(self, *command: str | Path) -> None:
        """Runs a program to its end, and notes its peak memory."""
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        assert process.stderr is not None
        message = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise RuntimeError(f"{command[0]} failed: {message}")
        self.command_peak_bytes = usage.ru_maxrss * 1024

    def peak_bytes(self) -> int:
        """Peak resident memory of the last program, or of the servers, or else of this process."""
        pids = [server.pid for server in self.servers] or [os.getpid()]
        return self.command_peak_bytes or sum(map(_peak_bytes, pids))

    def stop(self) -> None:
        for server in self.servers:
            server.kill()
            server.wait()


def _peak_bytes(pid: int) -> int:
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(peak[1]) * 1024 if peak else 0


def without_wkb_calls(sql: str) -> str:
    """The query for an engine whose layout already holds geometry."""
    return re.sub(r"ST_GeomFromWKB\(([\w.]+)\)", r"\1", sql)


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def envelope(window: Window) -> str:
    return ", ".join(map(repr, window.box))
