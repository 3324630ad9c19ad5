"""What is timed. Reads come first, and share their tables; every write has a table of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.interfaces.clients import in_box
from benchmarks.interfaces.inputs import Inputs
from benchmarks.server import Server

# The table that is made anew before each run of a feature that changes it.
OWN = "own"
METRES = "p.geometry::geography, z.geometry::geography"


@dataclass(frozen=True)
class Feature:
    name: str
    # The method that does it, which an interface may lack, and its arguments for each run.
    method: str
    arguments: Callable[[int], Sequence[object]]
    # For a write, the query that shows what it has done.
    outcome: str | None = None
    prepare: Callable[[], object] = lambda: None


def reads(inputs: Inputs, server: Server) -> list[Feature]:
    def query(name: str, sql: str) -> Feature:
        return Feature(name, "sql", lambda run: [sql.format(box=in_box(inputs.boxes[run]))])

    def export(name: str, suffix: str, sql: str = "SELECT * FROM places") -> Feature:
        return Feature(name, "export", lambda _: [sql, inputs.folder / f"export.{suffix}"])

    loaded = server.put("places", inputs.places.rows, ("key", "id"))["snapshot"]
    server.put("zones", inputs.zones.rows)
    server.run("ingest", "cover", inputs.raster)
    window = f"SELECT * FROM places WHERE {in_box(['$1', '$2', '$3', '$4'])}"
    pairs = "SELECT count(*) AS n, sum(p.id + z.id) AS ids FROM"
    nearest = f"{pairs} zones z JOIN places p ON ST_KNN(z.geometry, p.geometry, 3"
    return [
        Feature("list tables", "tables", lambda _: []),
        Feature("describe", "columns", lambda _: ["places"]),
        Feature("history", "history", lambda _: ["places"]),
        Feature("list files", "files", lambda _: ["places"]),
        Feature("window", "window", lambda run: ["places", inputs.boxes[run]]),
        Feature("window, prepared", "prepared", lambda run: [window, inputs.boxes[run]]),
        query("window of a snapshot", f"SELECT * FROM snapshot('places', {loaded}) WHERE {{box}}"),
        Feature("all rows", "window", lambda _: ["places", None]),
        query("look-up by key", "SELECT * FROM places WHERE id = 42"),
        query("filter", "SELECT * FROM places WHERE kind = 'shop' AND height > 12 OR id = 1"),
        query("aggregate", "SELECT kind, count(*) AS n, avg(height) AS h FROM places GROUP BY 1"),
        query("10 nearest", "SELECT id FROM places ORDER BY geometry <-> ST_Point(4, 47) LIMIT 10"),
        query("join", f"{pairs} zones z JOIN places p ON ST_Contains(z.geometry, p.geometry)"),
        query("join in metres", f"{pairs} zones z JOIN places p ON ST_DWithin({METRES}, 100)"),
        query("KNN join", f"{nearest})"),
        query("KNN join in metres", f"{nearest}, true)"),
        query(
            "distances in metres",
            "SELECT sum(ST_Distance(geometry::geography, ST_Point(4, 47))) AS m FROM places",
        ),
        query("transform", "SELECT sum(ST_X(ST_Transform(geometry, 2154))) AS x FROM places"),
        query("dissolve", "SELECT ST_Area(ST_Union(geometry)) AS a FROM zones GROUP BY kind"),
        query(
            "zonal statistics",
            "SELECT z.id, (RS_SummaryStatsAgg(t.rast, z.geometry)).sum AS total FROM cover t "
            "JOIN zones z ON ST_Intersects(t.geometry, z.geometry) GROUP BY z.id",
        ),
        export("export GeoParquet", "parquet"),
        export("export GeoPackage", "gpkg"),
        export("export GeoTIFF", "tif", "SELECT rast FROM cover"),
        export("picture", "png"),
    ]


def writes(inputs: Inputs, server: Server) -> list[Feature]:
    contents = f"SELECT count(*), sum(id), sum(height), sum(ST_X(geometry)) FROM {OWN}"
    snapshots: list[int] = []

    def reload() -> None:
        options = ("mode", "replace"), ("key", "id")
        snapshots.append(server.put(OWN, inputs.places.rows, *options)["snapshot"])

    def append() -> None:
        reload()
        server.put(OWN, inputs.added.rows)

    def change(
        name: str,
        method: str,
        arguments: Callable[[int], Sequence[object]],
        prepare: Callable[[], object] = reload,
    ) -> Feature:
        return Feature(name, method, arguments, contents, prepare)

    def statement(name: str, sql: str) -> Feature:
        return change(name, "sql", lambda run: [sql.format(box=in_box(inputs.boxes[run]))])

    def drop() -> None:
        server.sql(f"DROP TABLE IF EXISTS {OWN}")

    copy = f"CREATE OR REPLACE TABLE {OWN} AS SELECT * FROM places"
    return [
        change("load", "load", lambda _: [OWN, inputs.places, "replace"], drop),
        change("`CREATE TABLE … AS`", "sql", lambda _: [copy], drop),
        change("append 1%", "load", lambda _: [OWN, inputs.added, "append"]),
        change("`executemany` of 1%", "insert", lambda _: [OWN, inputs.added.rows]),
        change("upsert 1%", "load", lambda _: [OWN, inputs.changed, "upsert"]),
        statement("`UPDATE` in a window", f"UPDATE {OWN} SET height = 1 WHERE {{box}}"),
        statement("`DELETE` in a window", f"DELETE FROM {OWN} WHERE {{box}}"),
        change("compact all", "compact", lambda _: [OWN], append),
        change("restore", "restore", lambda _: [OWN, snapshots[-1]], append),
        change("vacuum", "vacuum", lambda _: [OWN], append),
        Feature(
            "load OpenStreetMap XML",
            "load_file",
            lambda _: ["osm", inputs.osm],
            "SELECT count(*), sum(ST_Area(geometry)) FROM osm",
        ),
        Feature(
            "load GeoTIFF",
            "load_file",
            lambda _: [OWN, inputs.raster],
            f"SELECT (RS_SummaryStatsAgg(rast)).sum FROM {OWN}",
            drop,
        ),
    ]
