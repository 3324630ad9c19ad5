"""Runs each case on each engine, in a fresh process, and checks the answers."""

import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.answers import difference
from benchmarks.data import Data
from benchmarks.engines.registry import ENGINES, is_peer
from benchmarks.model import Case, Crowd, Load, Reply, Result, Rows, Settings, Table
from benchmarks.process import EngineProcess
from benchmarks.suites import windows, write

LOAD_TIMEOUT = 3600
# Work that takes longer than this is run once: caches no longer matter.
LONG_SECONDS = 5
# A peer is stopped when it has run this many times as long as the best peer, and this long.
HOPELESS_FACTOR, HOPELESS_SECONDS = 1.5, 6


@dataclass
class Race:
    settings: Settings
    data: Data
    layouts: Path
    engines: list[str]
    reload: list[str]
    timeout: float
    versions: dict[str, str] = field(default_factory=dict)
    loads: dict[tuple[str, str], Result] = field(default_factory=dict)

    def entrants(self, case: Case) -> list[str]:
        return [name for name in ENGINES if name in case.engines and name in self.engines]

    def load(self, case: Case) -> None:
        """Makes the layouts that are missing, or that were made from another file."""
        for engine in self.entrants(case):
            layout = ENGINES[engine].layout
            for table in case.tables:
                if (layout, table.name) not in self.loads:
                    self.loads[layout, table.name] = self._load(layout, table)

    def run(self, case: Case) -> list[Result]:
        results: list[Result] = []
        answers: dict[str, list[Rows]] = {}
        for engine in self.entrants(case):
            result = Result(case.suite, case.name, engine)
            timeout = self._timeout(case, engine, results)
            try:
                replies = list(self._replies(case, result, timeout))
            except TimeoutError:
                result.stopped_after = timeout
            except NotImplementedError:
                continue
            except RuntimeError as error:
                result.error = str(error)
            else:
                _record(result, replies, isinstance(case.requests[0], Crowd))
                answers[engine] = [reply.rows for reply in replies]
            results.append(result)
        for result in results:
            if result.engine in answers:
                result.check = _check(case, result.engine, answers)
        return results

    def _load(self, engine: str, table: Table) -> Result:
        record = self.layouts / engine / f"{table.name}.json"
        source = [str(table.path), table.path.stat().st_mtime]
        known = json.loads(record.read_text()) if record.exists() else {}
        if engine in self.reload or known.get("source") != source:
            print(f"loading {table.name} into {engine}", file=sys.stderr)
            record.unlink(missing_ok=True)
            try:
                with EngineProcess(engine, self.settings, record.parent, None) as process:
                    reply = process.ask(Load(table), LOAD_TIMEOUT)
            except RuntimeError as error:
                return Result("load", table.name, engine, error=str(error))
            known = {"source": source, "seconds": reply.seconds[0], "peak": reply.peak_bytes}
            record.write_text(json.dumps(known))
        seconds = known["seconds"]
        return Result("load", table.name, engine, seconds, seconds, known["peak"])

    def _timeout(self, case: Case, engine: str, earlier: list[Result]) -> float:
        if case.suite == "write":
            return LOAD_TIMEOUT
        peers = [result.first for result in earlier if is_peer(result.engine) and result.first]
        if not peers or not is_peer(engine) or case.suite == "crowd":
            return self.timeout
        return min(self.timeout, max(HOPELESS_SECONDS, HOPELESS_FACTOR * min(peers)))

    def _replies(self, case: Case, result: Result, timeout: float) -> Iterator[Reply]:
        replies = self._writes if case.suite == "write" else self._asks
        for reply in replies(case, result, timeout):
            yield reply
            if reply.seconds[0] > LONG_SECONDS:
                return

    def _asks(self, case: Case, result: Result, timeout: float) -> Iterator[Reply]:
        folder = self.layouts / ENGINES[result.engine].layout
        with EngineProcess(result.engine, self.settings, folder, case.tables) as process:
            self.versions[result.engine] = process.version
            for request in case.requests:
                yield process.ask(request, timeout)

    def _writes(self, case: Case, result: Result, timeout: float) -> Iterator[Reply]:
        small_windows, _ = windows.windows_of(self.data, "20m")
        self.layouts.mkdir(parents=True, exist_ok=True)
        for request in case.requests:
            with tempfile.TemporaryDirectory(dir=self.layouts) as folder:
                with EngineProcess(result.engine, self.settings, Path(folder), None) as process:
                    self.versions[result.engine] = process.version
                    reply = process.ask(request, timeout)
                files = list(Path(folder).rglob("*.parquet"))
                result.notes = write.layout_notes(files, small_windows)
                yield reply._replace(rows=write.digest(files))


def _record(result: Result, replies: list[Reply], crowd: bool) -> None:
    seconds = [one for reply in replies for one in reply.seconds]
    result.first = seconds[0]
    result.warm = statistics.median(seconds[1:] or seconds)
    result.peak_bytes = max(reply.peak_bytes for reply in replies)
    if crowd:
        result.notes["99th percentile, ms"] = statistics.quantiles(seconds, n=100)[-1] * 1000


def _check(case: Case, engine: str, answers: dict[str, list[Rows]]) -> str:
    """Holds every run to the known answer, or else to the first answer of some other engine."""
    runs = answers[engine]
    others = [[theirs[0]] * len(runs) for name, theirs in answers.items() if name != engine]
    faults = [
        next(filter(None, map(difference, runs, expected)), None)
        for expected in ([case.expected] if case.expected else others)
    ]
    if not faults:
        return "unchecked"
    return "right" if None in faults else f"wrong: {faults[0]}"
