"""What passes between the suites, the engines and the report."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

Value = float | int | str | None
Rows = list[tuple[Value, ...]]


@dataclass(frozen=True)
class Settings:
    """How the engines are set up."""

    quadlake: Path
    gis: Path | None
    workers: int
    memory_limit: str | None
    row_group_size: int | None


@dataclass(frozen=True)
class Table:
    """A source file. Without an EPSG code its geometry is plain WKB, in degrees."""

    name: str
    path: Path
    geometry: tuple[str, ...] = ()
    epsg: int | None = None
    bounds: tuple[float, float, float, float] = (-180, -90, 180, 90)
    peer_row_group_rows: int = 122_880


class Query(NamedTuple):
    """SQL in Quadlake's dialect. Engines without SQL find their plan by the name."""

    name: str
    sql: str


class Window(NamedTuple):
    """All columns of the rows that intersect a box."""

    table: Table
    box: tuple[float, float, float, float]


class Crowd(NamedTuple):
    """Windows, shared out among concurrent clients while a join runs again and again."""

    windows: list[Window]
    clients: int
    join: Query


class Load(NamedTuple):
    """Turns a source file into the engine's own layout."""

    table: Table


Request = Query | Window | Crowd | Load


class Reply(NamedTuple):
    seconds: list[float]
    rows: Rows
    peak_bytes: int


@dataclass
class Case:
    """One row of the report. The first request is cold, and the others are warm."""

    suite: str
    name: str
    engines: tuple[str, ...]
    tables: list[Table]
    requests: list[Request]
    expected: list[Rows] | None = None


@dataclass
class Result:
    """One engine on one case."""

    suite: str
    case: str
    engine: str
    first: float | None = None
    warm: float | None = None
    peak_bytes: int = 0
    stopped_after: float | None = None
    error: str | None = None
    check: str = "unchecked"
    notes: dict[str, float] = field(default_factory=dict)
