"""The suites of the JTS Topology Suite through SQL, as functions and as join conditions."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest
import shapely
from spatial import Database, connect

CHECKS = 7729
JOINED = ["intersects", "contains", "within", "covers", "coveredby", "touches", "crosses"]
JOINED += ["overlaps", "equalstopo"]
SQL = {name: f"ST_{name}(a, b)" for name in JOINED} | {
    "equalstopo": "ST_Equals(a, b)",
    "disjoint": "ST_Disjoint(a, b)",
    "relate": "ST_Relate(a, b, '{}')",
    "iswithindistance": "ST_DWithin(a, b, {})",
    # JTS gives 0 for an empty operand, where PostGIS gives NULL.
    "distance": "coalesce(ST_Distance(a, b), 0)",
    "equalsexact": "ST_OrderingEquals(a, b)",
    "equalsnorm": "ST_OrderingEquals(ST_Normalize(a), ST_Normalize(b))",
    "isvalid": "ST_IsValid(a)",
    "issimple": "ST_IsSimple(a)",
    "convexhull": "ST_ConvexHull(a)",
    "getboundary": "ST_Boundary(a)",
    "getcentroid": "ST_Centroid(a)",
    "getinteriorpoint": "ST_PointOnSurface(a)",
}
EXCLUDED = {
    "general/TestValid.xml 44 isvalid": "a LINEARRING, which WKB can hold only as a line",
    "robust/TestRobustRelateFloat.xml 0 contains": "as floats, the point is inside the edge",
    "validate/TestRelatePL.xml 1 equalstopo": "contradicts the matrix that the case expects",
}


@dataclass
class Check:
    name: str
    operation: str
    sql: str
    row: int
    expected: str

    def passes(self, found: Any) -> bool:
        if isinstance(found, bool):
            return found == (self.expected == "true")
        if isinstance(found, float):
            return abs(found - float(self.expected)) < 1e-12
        found, expected = shapely.from_wkb(found), shapely.from_wkt(self.expected)
        if found.is_empty or expected.is_empty:
            return bool(found.is_empty and expected.is_empty)
        return bool(found.hausdorff_distance(expected) < 1e-9)


def as_binary(text: str, column: int) -> str:
    if text[0] == "0":
        return f"ST_AsBinary(X'{''.join(text.split())}') AS c{column}"
    # One case has a bracket too many.
    text = text[:-1] if text.count(")") > text.count("(") else text
    return f"ST_AsBinary('{text.replace('LINEARRING', 'LINESTRING')}') AS c{column}"


@pytest.fixture(scope="module")
def suite(module_lake: Any, test_data: Path) -> Iterator[tuple[Database, list[Check]]]:
    root = test_data / "corpus/predicates"
    operands: dict[tuple[str, str], int] = {}
    checks = []
    for path in sorted(root.glob("*/*.xml")):
        for index, case in enumerate(ElementTree.parse(path).iter("case")):
            for op in case.iter("op"):
                sides = [op.get("arg1", "a"), op.get("arg2") or op.get("arg1", "a")]
                a, b = (case.findtext(side.lower(), "").strip() for side in sides)
                operation = op.attrib["name"].lower()
                name = f"{path.relative_to(root)} {index} {operation}"
                row = operands.setdefault((a, b), len(operands))
                sql = SQL[operation].format(op.get("arg3"))
                checks.append(Check(name, operation, sql, row, (op.text or "").strip()))
    with module_lake.serve() as address, connect(address) as database:
        # GEOS refuses to read some of the invalid ones, so Quadlake reads them all.
        texts = sorted({text for pair in operands for text in pair})
        known: dict[str, bytes] = {}
        for start in range(0, len(texts), 200):
            some = texts[start : start + 200]
            [row] = database.rows(f"SELECT {', '.join(map(as_binary, some, count()))}")
            known.update(zip(some, row, strict=True))
        database.load("jts", a=[known[a] for a, _ in operands], b=[known[b] for _, b in operands])
        yield database, checks


def test_as_functions(suite: tuple[Database, list[Check]]) -> None:
    database, checks = suite
    by_sql = defaultdict(list)
    for check in checks:
        by_sql[check.sql].append(check)
    failed = set()
    for sql, group in by_sql.items():
        ids = ", ".join(str(check.row) for check in group)
        found = dict(database.rows(f"SELECT id, {sql} FROM jts WHERE id IN ({ids})"))
        failed |= {check.name for check in group if not check.passes(found[check.row])}
    assert failed == set(EXCLUDED)
    assert len(checks) == CHECKS


@pytest.mark.parametrize("operation", JOINED)
def test_as_join_conditions(suite: tuple[Database, list[Check]], operation: str) -> None:
    database, checks = suite
    checks = [check for check in checks if check.operation == operation]
    condition = SQL[operation].replace("(a, b)", "(l.a, r.b)")
    # With no equality among the conditions, only the spatial join can run it.
    for start in range(0, len(checks), 50):
        group = checks[start : start + 50]
        side = f"(SELECT * FROM jts WHERE id IN ({', '.join(str(check.row) for check in group)}))"
        sql = f"SELECT l.id, r.id FROM {side} l JOIN {side} r ON {condition}"
        assert start > 0 or "SpatialJoinExec" in database.plan(sql)
        pairs = set(database.rows(sql))
        failed = {c.name for c in group if not c.passes((c.row, c.row) in pairs)}
        assert failed <= set(EXCLUDED)
