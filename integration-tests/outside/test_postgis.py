"""Every spatial function against a real PostGIS, on chosen, generated and real shapes."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import postgis_cases as cases
import postgis_shapes as shapes
import psycopg
import pytest
import shapely
from adbc_driver_flightsql import dbapi
from postgis_cases import Case
from spatial import Database, connect

# The rows where a function is an error in PostGIS have no answer to compare.
ATTEMPT = """
CREATE FUNCTION attempt(query text, a geometry, b geometry) RETURNS boolean AS $$
BEGIN EXECUTE query USING a, b; RETURN true;
EXCEPTION WHEN others THEN RETURN false;
END $$ LANGUAGE plpgsql
"""
TABLES = {
    "ones": cases.OF_ONE,
    "twos": cases.OF_TWO,
    "globe_ones": cases.OF_ONE_ON_GLOBE,
    "globe_twos": cases.OF_TWO_ON_GLOBE,
}
PAIRS = 900


@dataclass
class Both:
    ours: Database
    theirs: psycopg.Connection[Any]
    rows: dict[str, list[tuple[Any, Any]]]

    def load(self, name: str, rows: list[tuple[Any, Any]]) -> None:
        self.rows[name] = rows
        a, b = (shapely.to_wkb(side, flavor="iso") for side in zip(*rows, strict=True))
        self.ours.load(name, a=a, b=b)
        self.theirs.execute(f"CREATE TABLE {name} (id int, a geometry, b geometry)".encode())
        insert = f"INSERT INTO {name} VALUES (%s, ST_GeomFromWKB(%s), ST_GeomFromWKB(%s))"
        self.theirs.cursor().executemany(insert.encode(), zip(range(len(a)), a, b, strict=True))

    def ask_postgis(self, sql: str) -> dict[int, Any]:
        cursor = self.theirs.execute(sql.encode())
        assert cursor.description
        is_geometry = self.theirs.adapters.types.get(cursor.description[1].type_code) is None
        return {key: bytes.fromhex(v) if is_geometry and v else v for key, v in cursor.fetchall()}


@pytest.fixture(scope="module")
def both(module_lake: Any, postgres: Any) -> Iterator[Both]:
    rng = np.random.default_rng(shapes.SEED)

    def pairs(items: list[Any]) -> list[tuple[Any, Any]]:
        every = [(a, b) for a in items for b in items]
        return [every[index] for index in rng.permutation(len(every))[:PAIRS]]

    chosen, generated = shapes.from_text(shapes.CHOSEN), shapes.generated()
    data = os.environ.get("QUADLAKE_TEST_DATA")
    real = shapes.real(Path(data)) if data else []
    globe = shapes.from_text(shapes.REMOTE) + generated + real[:3]
    with (
        module_lake.serve() as address,
        connect(address) as ours,
        psycopg.connect(postgres.new_database(), autocommit=True) as theirs,
    ):
        theirs.execute(f"CREATE EXTENSION postgis; SET client_min_messages = error; {ATTEMPT}")
        theirs.execute("SET statement_timeout = '60s'")
        both = Both(ours, theirs, {})
        both.load("ones", [(a, None) for a in [None, *chosen, *generated, *real]])
        both.load("twos", pairs([None, *chosen]) + pairs(chosen[5:] + generated) + pairs(real))
        both.load("globe_ones", [(a, None) for a in [None, *chosen, *globe]])
        both.load("globe_twos", pairs(globe))
        yield both


def agree(ours: Any, theirs: Any, case: Case) -> bool:
    """Booleans, integers and text must be equal, and other numbers within the case's tolerance,
    which is relative for those above 1. Geometries must match in one of three ways:

    same: in type, dimensions and structure, with each ordinate within the tolerance.
    points: as sets of points, to within the tolerance, and in having Z.
    rough: as areas, with less than 2% in one and not in the other.
    """
    if ours is None or theirs is None:
        return ours is theirs or (isinstance(theirs, list) and not theirs)
    if isinstance(theirs, list):
        parts = [list(shapely.from_wkb(side)) for side in (ours, theirs)]
        ours, theirs = (shapely.GeometryCollection(side) for side in parts)
    elif isinstance(theirs, bytes):
        if ours == theirs:
            return True
        ours, theirs = shapely.from_wkb([ours, theirs])
    elif isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=case.tolerance, abs_tol=case.tolerance)
    else:
        return bool(ours == theirs)

    if case.match == "same":
        outline = [re.sub(r"-?[\d.]+(e[-+]?\d+)?", "0", side.wkt) for side in (ours, theirs)]
        a, b = (shapely.get_coordinates(g, include_z=True, include_m=True) for g in (ours, theirs))
        close = {"rtol": case.tolerance, "atol": case.tolerance, "equal_nan": True}
        return outline[0] == outline[1] and np.allclose(a, b, **close)  # type: ignore[arg-type]
    if ours.is_empty or theirs.is_empty:
        return bool(ours.is_empty and theirs.is_empty)
    if case.match == "rough":
        return bool(ours.symmetric_difference(theirs).area <= 0.02 * theirs.area)
    gaps = [
        shapely.distance(shapely.points(shapely.get_coordinates(a)), b).max()
        for a, b in ((ours, theirs), (theirs, ours))
    ]
    sizes = [(g.area, g.length if g.area == 0 else 0) for g in (ours, theirs)]
    is_same_size = np.allclose(*sizes, rtol=1e-7, atol=case.tolerance)
    return bool(max(gaps) <= case.tolerance and is_same_size and ours.has_z == theirs.has_z)


def shown(value: Any) -> str:
    if isinstance(value, bytes):
        value = shapely.from_wkb(value, on_invalid="ignore")
    return str([shown(item) for item in value] if isinstance(value, list) else value)[:300]


@pytest.mark.parametrize(
    ("table", "case"),
    [pytest.param(table, case, id=case.sql) for table, some in TABLES.items() for case in some],
)
def test_function(both: Both, table: str, case: Case) -> None:
    theirs = case.theirs or case.sql
    attempt = f"attempt($$SELECT {theirs} FROM (SELECT $1 AS a, $2 AS b) AS t$$, a, b)"
    # A condition is NULL for a NULL shape, which is compared too.
    wanted = f"CASE WHEN ({case.where}) IS NOT false THEN {attempt} END"
    expected = both.ask_postgis(f"SELECT id, {theirs} FROM {table} WHERE {wanted}")
    assert sum(value is not None for value in expected.values()) > 0

    ids = ", ".join(map(str, expected))
    found = dict(both.ours.rows(f"SELECT id, {case.sql} FROM {table} WHERE id IN ({ids})"))
    wrong = [
        f"{[shown(g) for g in both.rows[table][id]]}:\n {shown(found[id])}, not\n {shown(value)}"
        for id, value in expected.items()
        if not agree(found[id], value, case)
    ]
    assert not wrong, f"{len(wrong)} of {len(expected)} differ\n" + "\n".join(wrong[:3])

    # The other rows, invalid shapes among them, get an answer or a refusal, and crash nothing.
    with suppress(dbapi.ProgrammingError):
        both.ours.rows(f"SELECT {case.sql} FROM {table} WHERE id NOT IN ({ids})")


@pytest.mark.parametrize("case", cases.AGGREGATES, ids=lambda case: case.sql)
def test_aggregate(both: Both, case: Case) -> None:
    ids = ", ".join(map(str, both.ask_postgis(f"SELECT id, 1 FROM ones WHERE {case.where}")))
    query = f"SELECT id / 5, {{}} FROM ones WHERE id IN ({ids}) GROUP BY 1"
    expected = both.ask_postgis(query.format(case.theirs or case.sql))
    found = dict(both.ours.rows(query.format(case.sql)))
    for group, value in expected.items():
        assert agree(found[group], value, case), f"{shown(found[group])}, not {shown(value)}"


def test_every_function_has_a_case() -> None:
    reference = (Path(__file__).parents[2] / "docs/functions.md").read_text()
    documented = set(re.findall(r"^### (?!RS_)(\w+)$", reference, re.MULTILINE))
    tested = " ".join(case.sql for some in [*TABLES.values(), cases.AGGREGATES] for case in some)
    # PostGIS has no such join condition.
    assert documented - set(re.findall(r"(\w+)\(", tested)) == {"ST_KNN"}
