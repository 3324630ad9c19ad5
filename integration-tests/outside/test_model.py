"""Random histories of every kind of change, against tables that are plain lists of rows."""

import copy
import random
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pytest
import shapely
from adbc_driver_manager import Error as AdbcError
from conftest import Lake
from writing import Session, connected, place, points

STEPS = 120
NAMES = ("t", "u")
COLUMNS = "abcd"


@dataclass
class Table:
    """Besides the integer `columns`, each row has an `id` and a point `g`."""

    columns: list[str] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list)


def inside(row: dict[str, Any], box: tuple[int, ...]) -> bool:
    return bool(box[0] <= row["g"][0] <= box[2] and box[1] <= row["g"][1] <= box[3])


class Model:
    """Each public method makes one kind of change, both to the database and to the lists."""

    def __init__(self, db: Session, seed: int) -> None:
        self.db, self.random = db, random.Random(seed)
        self.tables: dict[str, Table] = {}
        self.past: dict[str, dict[int, Table]] = {name: {} for name in NAMES}

    def _load(self, name: str, mode: str) -> None:
        ids = self.random.sample(range(400), self.random.choice([0, 1, 5, 40, 150]))
        given = {}
        for column in self.random.sample(COLUMNS, self.random.randrange(3)):
            values = [self.random.choice([None, 0, 1, 2, 100]) for _ in ids]
            given[column] = pa.array(
                values, self.random.choice([pa.int32(), pa.uint16(), pa.int64()])
            )
        rows = points(ids, **given)
        key = {"key": "id"} if mode != "append" else {}
        self.db.put(name, rows, mode=mode, row_group_size="16", **key)
        if mode == "replace":
            self.tables.pop(name, None)
        table = self.tables.setdefault(name, Table())
        table.columns += [column for column in given if column not in table.columns]
        if mode == "upsert":
            table.rows = [row for row in table.rows if row["id"] not in ids]
        table.rows += [row | {"g": place(row["id"])} for row in rows.to_pylist()]

    def append(self, name: str) -> None:
        self._load(name, "append")

    def upsert(self, name: str) -> None:
        self._load(name, "upsert")

    def replace(self, name: str) -> None:
        self._load(name, "replace")

    def _condition(self, table: Table) -> tuple[str, list[dict[str, Any]]]:
        x, y, n = self.random.randrange(80), self.random.randrange(80), self.random.randrange(400)
        box = (x, y, x + 30, y + 30)
        choices = [
            (f"ST_Intersects(g, ST_MakeEnvelope{box})", lambda row: inside(row, box)),
            (f"id IN ({n}, {x}, {y}, 400)", lambda row: row["id"] in (n, x, y, 400)),
            (f"id % 7 = {n % 7}", lambda row: row["id"] % 7 == n % 7),
        ]
        if table.columns:
            column = self.random.choice(table.columns)
            choices.append((f"{column} IS NULL", lambda row: row.get(column) is None))
            choices.append((f"{column} >= 2", lambda row: (row.get(column) or 0) >= 2))
        sql, test = self.random.choice(choices)
        return sql, [row for row in table.rows if test(row)]  # type: ignore[no-untyped-call]

    def insert(self, name: str) -> None:
        assert self.db.one(f"INSERT INTO {name} (g, id) VALUES (ST_Point(3, 4), 400)") == 1
        self.tables[name].rows.append({"id": 400, "g": (3, 4)})

    def update(self, name: str) -> None:
        table = self.tables[name]
        condition, rows = self._condition(table)
        changes = ["g = ST_Point(ST_Y(g), ST_X(g))"] + [f"{c} = id" for c in table.columns[:1]]
        assert self.db.one(f"UPDATE {name} SET {', '.join(changes)} WHERE {condition}") == len(rows)
        for row in rows:
            row.update({"g": row["g"][::-1]} | {c: row["id"] for c in table.columns[:1]})

    def delete(self, name: str) -> None:
        table = self.tables[name]
        condition, rows = self._condition(table)
        assert self.db.one(f"DELETE FROM {name} WHERE {condition}") == len(rows)
        table.rows = [row for row in table.rows if row not in rows]

    def alter(self, name: str) -> None:
        table = self.tables[name]
        if not table.columns:
            return
        old, new = self.random.choice(table.columns), self.random.choice(COLUMNS)
        is_drop = new in table.columns
        self.db.one(
            f"ALTER TABLE {name} " + (f"DROP {old}" if is_drop else f"RENAME {old} TO {new}")
        )
        table.columns.remove(old)
        table.columns += [] if is_drop else [new]
        for row in table.rows:
            value = row.pop(old, None)
            row.update({} if is_drop else {new: value})

    def move(self, name: str) -> None:
        (other,) = set(NAMES) - {name}
        if self.random.random() < 0.5:
            self.db.one(f"DROP TABLE IF EXISTS {other}")
            self.db.one(f"ALTER TABLE {name} RENAME TO {other}")
            self.tables[other] = self.tables.pop(name)
            return
        condition, rows = self._condition(self.tables[name])
        self.db.one(f"CREATE OR REPLACE TABLE {other} AS SELECT * FROM {name} WHERE {condition}")
        self.tables[other] = copy.deepcopy(Table(self.tables[name].columns, rows))

    def drop(self, name: str) -> None:
        self.db.one(f"DROP TABLE {name}")
        del self.tables[name]

    def compact(self, name: str) -> None:
        self.db.run("compact", name, *self.random.choice([[], ["--full"]]))

    def restore(self, name: str) -> None:
        if self.past[name]:
            snapshot = self.random.choice(list(self.past[name]))
            self.db.run("restore", name, str(snapshot))
            self.tables[name] = copy.deepcopy(self.past[name][snapshot])

    def vacuum(self, name: str) -> None:
        done = self.db.command("vacuum", name, "--keep", "0", "--force")
        assert (done.returncode, done.stderr) == (0, "")
        self.past[name].clear()

    def _compare(self, source: str, table: Table) -> None:
        for condition, rows in [("true", table.rows), self._condition(table)]:
            found = self.db.arrow(f"SELECT * FROM {source} WHERE {condition}")
            assert sorted(found.schema.names) == sorted(["id", "g", *table.columns])
            shapes = shapely.get_coordinates(shapely.from_wkb(found["g"].to_pylist()))
            found_rows = [
                row | {"g": (int(x), int(y))}
                for row, (x, y) in zip(found.drop("g").to_pylist(), shapes, strict=True)
            ]
            texts = [
                sorted(str([row.get(c) for c in found.schema.names]) for row in side)
                for side in (found_rows, rows)
            ]
            assert texts[0] == texts[1], f"{source} WHERE {condition}"

    def step(self) -> None:
        name = self.random.choice(NAMES)
        changes = [self.append, self.upsert] * 3 + [self.replace, self.restore, self.restore]
        if name in self.tables:
            changes += [self.update, self.delete, self.alter] * 3
            changes += [self.insert, self.move, self.drop, self.compact, self.compact, self.vacuum]
        change = self.random.choice(changes)
        print(change.__name__, name)
        change(name)
        for name in NAMES:
            if name not in self.tables:
                with pytest.raises(AdbcError, match="no table named"):
                    self.db.one(f"SELECT count(*) FROM {name}")
                continue
            self._compare(name, self.tables[name])
            self.past[name][self.db.history(name)[-1][0]] = copy.deepcopy(self.tables[name])
            snapshot, table = self.random.choice(list(self.past[name].items()))
            self._compare(f"snapshot('{name}', {snapshot})", table)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_random_history_matches_plain_lists(lake: Lake, seed: int) -> None:
    with lake.serve() as address, connected(address) as db:
        model = Model(db, seed)
        for _ in range(STEPS):
            model.step()
