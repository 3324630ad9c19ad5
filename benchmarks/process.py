"""Starts an engine in a process of its own, and stops it with all that it started."""

import contextlib
import os
import subprocess
import sys
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, Self

import psutil

from benchmarks.engines.registry import ENGINES
from benchmarks.model import Reply, Request, Settings, Table

START_SECONDS = 120


class EngineProcess:
    """With `tables`, the engine is ready to be asked about them; without, ready to load."""

    def __init__(
        self, name: str, settings: Settings, folder: Path, tables: list[Table] | None
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        python, environment = sys.executable, dict(os.environ)
        if settings.gis and ENGINES[name].needs_gis:
            environment["PROJ_DATA"] = str(settings.gis.parent / "share" / "proj")
            if name == "gdal":
                python = str(settings.gis / "python")
        self.pipe, theirs = Pipe()
        self.process = subprocess.Popen(
            [python, "-m", "benchmarks.child", str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            cwd=Path(__file__).parent.parent,
            env=environment,
        )
        theirs.close()
        self.pipe.send((name, settings, folder, tables))

    def __enter__(self) -> Self:
        try:
            self.version: str = self._receive(START_SECONDS)
        except BaseException:
            self.__exit__()
            raise
        return self

    def ask(self, request: Request, timeout: float) -> Reply:
        self.pipe.send(request)
        reply: Reply = self._receive(timeout)
        return reply

    def __exit__(self, *_: object) -> None:
        started = psutil.Process(self.process.pid).children(recursive=True)
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        # An engine that is busy in native code does not see the signal.
        self.process.kill()
        self.process.wait()
        for process in started:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    def _receive(self, timeout: float) -> Any:
        if not self.pipe.poll(timeout):
            raise TimeoutError
        try:
            message = self.pipe.recv()
        except EOFError:
            raise RuntimeError("the engine's process died") from None
        if isinstance(message, Exception):
            raise message
        return message
