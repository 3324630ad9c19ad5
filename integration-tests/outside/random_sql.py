"""Seeded random queries that Quadlake and DuckDB both understand.

Every query has the columns `n` and `m` (integers), `s` (text) and `g` (geometry), so any one can
be read by any other. Geometries have their vertices on a small grid, where predicates are exact.
"""

import random
from collections.abc import Callable

TABLES = ["big", "small"]
PREDICATES = ["ST_Intersects", "ST_Contains", "ST_Within", "ST_Touches", "ST_Covers", "ST_Equals"]
COMPARISONS = ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]
TEXTS = ["", "a", "ab", "B", "a rather long text", "a rather long test"]


class Queries:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.aliases = 0

    def one_of(self, *choices: str | Callable[[], str]) -> str:
        choice = self.random.choice(choices)
        return choice if isinstance(choice, str) else choice()

    def alias(self) -> str:
        self.aliases += 1
        return f"t{self.aliases}"

    def constant(self) -> str:
        return str(self.random.randrange(12))

    def number(self, *rows: str) -> str:
        """`rows` are the prefixes of the columns in reach, such as `t1.`."""

        def column() -> str:
            return self.one_of(*rows) + self.one_of("n", "m")

        return self.one_of(
            *[column] * 9,
            lambda: f"{self.constant()}::bigint",
            lambda: f"({column()} + {self.constant()})",
            lambda: f"({column()} - {column()})",
            lambda: f"({column()} % 3)",
            lambda: f"coalesce({column()}, {self.constant()})",
            lambda: f"nullif({column()}, {self.constant()})",
            lambda: f"{self.one_of('greatest', 'least')}({column()}, {column()})",
            lambda: f"({self.one_of('-', 'abs', '0 *', '1 *')}({column()}))",
            lambda: f"length({self.one_of(*rows)}s)::bigint",
            lambda: f"round(ST_XMin({self.one_of(*rows)}g))::bigint",
            lambda: f"CASE WHEN {self.test(*rows)} THEN {column()} ELSE {self.constant()} END",
        )

    def relation(self, a: str, b: str) -> str:
        first, second = self.random.sample([a, b], 2)
        return self.one_of(
            *[lambda: f"{self.one_of(*PREDICATES)}({first}, {second})"] * 3,
            lambda: f"ST_DWithin({first}, {second}, {self.one_of('0.25', '1.25', '2.75')})",
        )

    def test(self, *rows: str) -> str:
        row = self.one_of(*rows)
        x, y = self.random.randrange(12), self.random.randrange(12)
        shape = self.one_of(f"ST_MakeEnvelope({x}, {y}, {x + 6}, {y + 5})", f"ST_Point({x}, {y})")
        maybe_not = self.one_of("", "NOT")
        return self.one_of(
            lambda: f"{self.number(*rows)} {self.one_of(*COMPARISONS)} {self.constant()}",
            lambda: f"{self.number(*rows)} {self.one_of(*COMPARISONS)} {self.number(*rows)}",
            lambda: f"{row}s {self.one_of(*COMPARISONS)} '{self.one_of(*TEXTS)}'",
            lambda: f"{row}s {maybe_not} LIKE '{self.one_of('a%', '%t', 'a_', 'b')}'",
            lambda: f"{row}{self.one_of('n', 'm', 's', 'g')} IS {maybe_not} NULL",
            lambda: f"{row}n {maybe_not} IN ({x}, {y}, 3, {self.one_of('NULL', '4', '5')})",
            lambda: f"{row}n {maybe_not} IN ({x}, {self.number(*rows)})",
            lambda: f"{row}m {maybe_not} BETWEEN {x} AND {self.number(*rows)}",
            lambda: f"{row}m::{self.one_of('int', 'double')} {self.one_of(*COMPARISONS)} {x}.5",
            lambda: self.relation(f"{row}g", shape),
        ).join("()")

    def condition(self, *rows: str) -> str:
        return self.one_of(
            *[lambda: self.test(*rows)] * 4,
            lambda: f"({self.condition(*rows)} AND {self.condition(*rows)})",
            lambda: f"({self.condition(*rows)} OR {self.condition(*rows)})",
            lambda: f"(NOT {self.condition(*rows)})",
            lambda: f"({self.condition(*rows)} IS NOT {self.one_of('TRUE', 'FALSE', 'NULL')})",
        )

    def link(self, a: str, b: str) -> str:
        """A condition between two tables that few pairs meet."""
        link = self.one_of(
            *[lambda: self.relation(f"{a}g", f"{b}g")] * 3,
            lambda: f"{self.number(a)} = {self.number(b)}",
            f"{a}n = {b}m AND {a}s = {b}s",
            f"({a}n IS NOT DISTINCT FROM {b}n) AND {a}m < {b}m",
        )
        return self.one_of(link, lambda: f"{link} AND {self.condition(a, b)}")

    def source(self, depth: int) -> str:
        return self.one_of(*TABLES) if depth == 0 else f"({self.query(depth - 1)})"

    def columns(self, *rows: str) -> str:
        text, shape = self.one_of(*rows), self.one_of(*rows)
        return f"{self.number(*rows)} AS n, {self.number(*rows)} AS m, {text}s, {shape}g"

    def query(self, depth: int) -> str:
        steps = [self.filter, self.join, self.join, self.subquery, self.group, self.limit]
        steps += [self.combine, self.window, self.distinct, self.lateral, self.reuse]
        return self.random.choice(steps)(depth)

    def filter(self, depth: int) -> str:
        where = self.one_of("", *[lambda: f"WHERE {self.condition('')}"] * 2)
        return f"SELECT {self.columns('')} FROM {self.source(depth)} {where}"

    def pair(self, depth: int) -> tuple[str, str, str, str]:
        """Two sources with their aliases, and the prefixes of their columns."""
        a, b = self.alias(), self.alias()
        first, second = self.random.sample([depth, self.random.randrange(depth + 1) // 2], 2)
        return f"{self.source(first)} {a}", f"{self.source(second)} {b}", f"{a}.", f"{b}."

    def join(self, depth: int) -> str:
        left, right, a, b = self.pair(depth)
        kind = self.one_of("INNER", "INNER", "LEFT", "RIGHT", "FULL")
        where = self.one_of("", lambda: f"WHERE {self.condition(a, b)}")
        on = self.link(a, b)
        return f"SELECT {self.columns(a, b)} FROM {left} {kind} JOIN {right} ON {on} {where}"

    def subquery(self, depth: int) -> str:
        outer, inner, a, b = self.pair(depth)
        maybe_not, total = self.one_of("", "NOT"), self.one_of("count(*)", f"max({b}m)")
        quantified = self.one_of("< ANY", "= ANY", ">= ALL", "<> ALL")
        test = self.one_of(
            lambda: f"{maybe_not} EXISTS (SELECT 1 FROM {inner} WHERE {self.link(a, b)})",
            lambda: f"{a}n {maybe_not} IN (SELECT {b}m FROM {inner} WHERE {self.condition(b)})",
            lambda: f"{a}n {maybe_not} IN (SELECT {b}m FROM {inner} WHERE {self.link(a, b)})",
            lambda: f"{a}n {quantified} (SELECT {b}m FROM {inner} WHERE {self.condition(b)})",
            lambda: f"{a}m < (SELECT {total} FROM {inner} WHERE {self.condition(b)})",
            lambda: f"{a}m >= (SELECT {total} FROM {inner} WHERE {a}n = {b}n)",
        )
        test = self.one_of(test, lambda: f"{test} {self.one_of('AND', 'OR')} {self.test(a)}")
        return f"SELECT {self.columns(a)} FROM {outer} WHERE {test}"

    def total(self, row: str) -> str:
        number = self.number(row)
        call = self.one_of("count(*)", *(f"{name}({number})" for name in ("count", "sum", "min")))
        return self.one_of(call, call, f"count(DISTINCT {number})", f"max({number})")

    def group(self, depth: int) -> str:
        name = self.alias()
        row = f"{name}."
        only = self.one_of("", "", lambda: f"FILTER (WHERE {self.test(row)})")
        total = f"({self.total(row)} {only})::bigint"
        n, s, keys = self.random.choice(
            [
                (f"{row}n", f"{row}s", f"GROUP BY {row}n, {row}s"),
                (f"{row}n", f"{row}s", f"GROUP BY ROLLUP ({row}n, {row}s)"),
                (f"{row}m", f"min({row}s)", f"GROUP BY {row}m"),
                (f"max({row}n)", f"max({row}s)", ""),
            ]
        )
        having = self.one_of("", lambda: f"HAVING {self.total(row)} > {self.constant()}")
        point = f"ST_Point(min(ST_XMin({row}g)), max(ST_YMax({row}g)))"
        columns = f"{n} AS n, {total} AS m, {s} AS s, {point} AS g"
        return f"SELECT {columns} FROM {self.source(depth)} {name} {keys} {having}"

    def limit(self, depth: int) -> str:
        keys = self.random.sample(["n", "m", "s", "ST_XMin(g)", "ST_YMin(g)", "ST_YMax(g)"], 6)
        ways = [
            self.one_of("ASC", "DESC") + self.one_of(" NULLS FIRST", " NULLS LAST") for _ in keys
        ]
        order = ", ".join([*map(" ".join, zip(keys, ways, strict=True)), "ST_XMax(g) NULLS LAST"])
        rows = f"LIMIT {self.one_of('1', '7', '40')} OFFSET {self.one_of('0', '0', '3')}"
        return f"SELECT n, m, s, g FROM {self.source(depth)} ORDER BY {order} {rows}"

    def combine(self, depth: int) -> str:
        left, right, a, b = self.pair(depth)
        operator = self.one_of(
            "UNION ALL", "UNION", "EXCEPT", "INTERSECT", "EXCEPT ALL", "INTERSECT ALL"
        )
        if operator == "UNION ALL":
            first, second = self.columns(a), self.columns(b)
            second = self.one_of(second, f"{b}m, {b}n, {b}s, {b}g")
            return f"SELECT {first} FROM {left} UNION ALL SELECT {second} FROM {right}"
        first, second = (f"{self.number(row)} AS n, {row}s" for row in (a, b))
        both = f"SELECT {first} FROM {left} {operator} SELECT {second} FROM {right}"
        return f"SELECT n, n % 5 AS m, s, ST_Point(n, 4) AS g FROM ({both})"

    def window(self, depth: int) -> str:
        name = self.alias()
        call = self.one_of("rank()", "dense_rank()", "count(*)", f"sum({name}.m)", f"min({name}.n)")
        parts = self.one_of("", f"PARTITION BY {name}.s", f"PARTITION BY {name}.n")
        order = f"ORDER BY {self.number(f'{name}.')} {self.one_of('ASC', 'DESC')} NULLS LAST"
        value = f"({call} OVER ({parts} {order}))::bigint"
        return f"SELECT n, {value} AS m, s, g FROM {self.source(depth)} {name}"

    def distinct(self, depth: int) -> str:
        columns = f"{self.number('')} AS n, {self.number('')} AS m, s"
        rows = self.one_of(
            f"SELECT DISTINCT {columns} FROM {{}}",
            "SELECT DISTINCT ON (n) n, m, s FROM {} ORDER BY n, m DESC NULLS LAST, s NULLS LAST",
        )
        return f"SELECT n, m, s, ST_Point(n, m) AS g FROM ({rows.format(self.source(depth))})"

    def lateral(self, depth: int) -> str:
        """A value for each row, from the rows of another table that have its key."""
        outer, inner, a, b = self.pair(depth)
        total = self.one_of("count(*)", f"count({b}m) + 1", f"max({b}m)", f"coalesce(sum({b}m), 7)")
        where = f"{a}n = {b}n AND {self.condition(b)}"
        value = f"SELECT ({total})::bigint AS m FROM {inner} WHERE {where}"
        return self.one_of(
            f"SELECT {a}n, ({value}) AS m, {a}s, {a}g FROM {outer}",
            f"SELECT {a}n, own.m, {a}s, {a}g FROM {outer}, LATERAL ({value}) own",
        )

    def reuse(self, depth: int) -> str:
        name, kind = self.alias(), self.one_of("INNER", "LEFT", "RIGHT", "FULL")
        join = f"{name} a {kind} JOIN {name} b USING (n, s) WHERE {self.condition('a.', 'b.')}"
        columns = f"{self.one_of('n', 'a.n')}, {self.number('a.', 'b.')} AS m, b.s, a.g"
        return f"WITH {name} AS (SELECT * FROM {self.source(depth)}) SELECT {columns} FROM {join}"
