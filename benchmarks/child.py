"""The process that hosts one engine, and times the requests that the race sends it."""

import importlib
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

from benchmarks.answers import plain_rows, window_digest
from benchmarks.engines.base import Client, Engine
from benchmarks.engines.registry import ENGINES
from benchmarks.model import Crowd, Load, Query, Reply, Request, Rows, Table, Window

# Each client of a crowd rests this long between windows, as a map that someone pans would.
PAUSE_SECONDS = 0.1


def timed(client: Client, request: Query | Window) -> tuple[float, Rows]:
    start = time.perf_counter()
    answer = client.query(request) if isinstance(request, Query) else client.window(request)
    seconds = time.perf_counter() - start
    return seconds, plain_rows(answer) if isinstance(request, Query) else window_digest(answer)


def crowd(engine: Engine, tables: list[Table], request: Crowd) -> tuple[list[float], Rows]:
    joiner = engine.connect(tables)
    clients = [engine.connect(tables) for _ in range(request.clients)]
    failures: list[Exception] = []

    def join() -> None:
        try:
            while True:
                joiner.query(request.join)
        except Exception as error:
            failures.append(error)

    def ask(turn: int) -> list[tuple[float, Rows]]:
        time.sleep(PAUSE_SECONDS * turn / request.clients)
        answers = []
        for window in request.windows[turn :: request.clients]:
            time.sleep(PAUSE_SECONDS)
            answers.append(timed(clients[turn], window))
        return answers

    threading.Thread(target=join, daemon=True).start()
    with ThreadPoolExecutor(request.clients) as pool:
        by_client = list(pool.map(ask, range(request.clients)))
    if failures:
        raise failures[0]
    turns = [answer for turn in zip(*by_client, strict=True) for answer in turn]
    return [seconds for seconds, _ in turns], [rows[0] for _, rows in turns]


def serve(race: Connection, engine: Engine, tables: list[Table] | None) -> None:
    if tables is not None:
        engine.start()
        client = engine.connect(tables)
    race.send(engine.version())
    while True:
        request: Request = race.recv()
        if isinstance(request, Load):
            start = time.perf_counter()
            engine.load(request.table)
            race.send(Reply([time.perf_counter() - start], [], engine.peak_bytes()))
        elif isinstance(request, Crowd):
            race.send(Reply(*crowd(engine, tables or [], request), engine.peak_bytes()))
        else:
            seconds, rows = timed(client, request)
            race.send(Reply([seconds], rows, engine.peak_bytes()))


def main() -> None:
    race = Connection(int(sys.argv[1]))
    name, settings, folder, tables = race.recv()
    entry = ENGINES[name]
    try:
        module = importlib.import_module(f"benchmarks.engines.{entry.module}")
        engine: Engine = getattr(module, entry.class_name)(settings, folder)

        def stop(*_: object) -> None:
            engine.stop()
            signal.raise_signal(signal.SIGKILL)

        signal.signal(signal.SIGTERM, stop)
        serve(race, engine, tables)
    except NotImplementedError as error:
        race.send(NotImplementedError(str(error)))
    except Exception as error:
        race.send(RuntimeError(f"{type(error).__name__}: {error}"))
    signal.pause()


if __name__ == "__main__":
    main()
