"""PyCanopy has no SQL and no stored layout: a hand-written plan for each SpatialBench query."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl
import pycanopy as pc
import shapely

from benchmarks.engines.base import Answer, Client, Engine
from benchmarks.model import Query, Table

DURATION = (pl.col("t_dropofftime") - pl.col("t_pickuptime")).dt.total_seconds()
MONTH = pl.col("t_pickuptime").dt.truncate("1mo")
MORSEL_ROWS = 1_000_000


class Plans(Client):
    def __init__(self, tables: Sequence[Table]) -> None:
        self.paths = {table.name: table.path for table in tables}

    def query(self, query: Query) -> Answer:
        if not hasattr(self, query.name):
            raise NotImplementedError("no SQL")
        return getattr(self, query.name)().to_arrow()

    def read(self, table: str, *columns: str | pl.Expr) -> pl.DataFrame:
        return pl.scan_parquet(self.paths[table]).select(*columns).collect()

    def q1(self) -> pl.DataFrame:
        trips = self.read("trip", "t_tripkey", "t_pickuploc", "t_pickuptime")
        x, y = pc.wkb_points_to_xy(trips["t_pickuploc"])
        distance = pc.distance_to_point(x, y, -111.7610, 34.8697)
        near = pl.Series(np.flatnonzero(distance <= 0.45))
        return (
            trips[near]
            .with_columns(x=x[near], y=y[near], d=distance[near])
            .select("t_tripkey", "x", "y", "t_pickuptime", "d")
            .sort("d", "t_tripkey")
            .head(100)
        )

    def q2(self) -> pl.DataFrame:
        zone = pl.scan_parquet(self.paths["zone"]).filter(pl.col("z_name") == "Coconino County")
        county = pc.Engine.from_wkb_polygons(zone.head(1).collect()["z_boundary"])
        trip, _ = _containing(county, self.read("trip", "t_pickuploc")["t_pickuploc"])
        return pl.DataFrame({"n": [len(trip)]})

    def q3(self) -> pl.DataFrame:
        trips = self.read(
            "trip", "t_pickuploc", "t_pickuptime", "t_dropofftime", "t_distance", "t_fare"
        )
        points = pc.Engine.from_wkb_points(trips["t_pickuploc"])
        points.set_index_mode("none")
        box = shapely.box(-111.9060, 34.7347, -111.6160, 35.0047)
        near = pl.Series(points.points_within_distance_of_polygon(box, 0.045))
        return (
            trips[near]
            .group_by(MONTH)
            .agg(pl.len(), _mean("t_distance"), DURATION.mean(), _mean("t_fare"))
            .sort("t_pickuptime")
        )

    def q4(self) -> pl.DataFrame:
        trips = self.read("trip", "t_tip", "t_tripkey", "t_pickuploc")
        best = trips.top_k(1000, by=["t_tip", "t_tripkey"], reverse=[False, True])
        zones, index = self._zones()
        _, zone = _containing(index, best["t_pickuploc"])
        counts: pl.DataFrame = zones[zone].group_by("z_zonekey", "z_name").len()
        return counts.sort("len", "z_zonekey", descending=[True, False])

    def q5(self) -> pl.DataFrame:
        trips = self.read("trip", "t_custkey", MONTH, "t_dropoffloc")
        x, y = pc.wkb_points_to_xy(trips["t_dropoffloc"])
        groups = (
            trips.with_columns(x=x, y=y)
            .group_by("t_custkey", "t_pickuptime")
            .agg("x", "y", pl.len())
            .filter(pl.col("len") > 5)
        )
        return (
            groups.drop("x", "y")
            .with_columns(area=pc.Engine.group_convex_hull_areas(groups["x"], groups["y"]))
            .join(
                self.read("customer", pl.col("c_custkey").alias("t_custkey"), "c_name"), "t_custkey"
            )
            .select("t_custkey", "c_name", "t_pickuptime", "area", "len")
            .pipe(_first_hundred, "area", "t_custkey", "t_pickuptime")
        )

    def q6(self) -> pl.DataFrame:
        zones, index = self._zones()
        chosen = sorted(index.range_query(-112.2110, 34.4197, -111.3110, 35.3197))
        return (
            self._trips_by_zone(zones[chosen], index.subset(chosen))
            .filter(pl.col("n") > 0)
            .select("z_zonekey", "z_name", "n", "distance", "duration")
            .sort("n", "z_zonekey", descending=[True, False])
        )

    def q7(self) -> pl.DataFrame:
        reported = pl.col("t_distance").cast(pl.Float64)
        trips = self.read("trip", "t_tripkey", reported, "t_pickuploc", "t_dropoffloc")
        line = pc.wkb_point_distance(trips["t_pickuploc"], trips["t_dropoffloc"]) / 0.000009
        return (
            trips.select("t_tripkey", "t_distance", line=line)
            .with_columns(ratio=pl.when(pl.col("line") != 0).then(reported / pl.col("line")))
            .with_columns(longest=-reported)
            .pipe(_first_hundred, "ratio", "longest", "t_tripkey")
            .drop("longest")
        )

    def q8(self) -> pl.DataFrame:
        buildings = self.read("building", "b_buildingkey", "b_name", "b_boundary")
        index = pc.Engine.from_wkb_polygons(buildings["b_boundary"])
        x, y = pc.wkb_points_to_xy(self.read("trip", "t_pickuploc")["t_pickuploc"])
        hit, count, _, _ = index.batch_within_distance_to_polygons_aggregate(x, y, 0.0045, [], [])
        counted = buildings[hit].select("b_buildingkey", "b_name", n=count)
        return _first_hundred(counted, "n", "b_buildingkey")

    def q9(self) -> pl.DataFrame:
        buildings = self.read("building", "b_buildingkey", "b_boundary")
        pairs = pc.SpatialFrame.from_wkb_polygons(buildings, "b_boundary").intersects_pairs(
            "b_buildingkey"
        )
        return _first_hundred(pairs, "iou", *pairs.columns[:2])

    def q10(self) -> pl.DataFrame:
        totals = self._trips_by_zone(*self._zones())
        columns = totals.select("z_zonekey", "z_name", "duration", "distance", "n")
        return _first_hundred(columns, "duration", "z_zonekey")

    def q11(self) -> pl.DataFrame:
        _, index = self._zones()
        crossings = 0
        for trips in self.read("trip", "t_pickuploc", "t_dropoffloc").iter_slices(MORSEL_ROWS):
            starts, ends = (
                pl.DataFrame(dict(zip(("trip", "zone"), _containing(index, points), strict=True)))
                for points in trips
            )
            crossings += (
                starts.join(ends, "trip").filter(pl.col("zone") != pl.col("zone_right")).height
            )
        return pl.DataFrame({"n": [crossings]})

    def q12(self) -> pl.DataFrame:
        index = pc.Engine.from_wkb_polygons(self.read("building", "b_boundary")["b_boundary"])
        farthest = []
        for trips in self.read("trip", "t_tripkey", "t_pickuploc").iter_slices(MORSEL_ROWS):
            _, distances = index.batch_knn_to_polygons(
                *pc.wkb_points_to_xy(trips["t_pickuploc"]), 5
            )
            means = trips.select("t_tripkey", d=distances.reshape(-1, 5).mean(axis=1))
            farthest.append(_first_hundred(means, "d", "t_tripkey"))
        return _first_hundred(pl.concat(farthest), "d", "t_tripkey")

    def _zones(self) -> tuple[pl.DataFrame, Any]:
        zones = self.read("zone", "z_zonekey", "z_name", "z_boundary")
        return zones.drop("z_boundary"), pc.Engine.from_wkb_polygons(zones["z_boundary"])

    def _trips_by_zone(self, zones: pl.DataFrame, index: Any) -> pl.DataFrame:
        trips = self.read("trip", "t_pickuploc", "t_distance", DURATION.alias("duration"))
        values = [trips[name].cast(pl.Float64).to_numpy() for name in ("t_distance", "duration")]
        valid = [np.ones(trips.height, np.uint8)] * 2
        x, y = pc.wkb_points_to_xy(trips["t_pickuploc"])
        hit, count, sums, _ = index.batch_contains_aggregate(x, y, values, valid)
        distance, duration = sums.reshape(2, -1) / count
        totals = zones[hit].select("z_zonekey", n=count, distance=distance, duration=duration)
        return zones.join(totals, "z_zonekey", "left").with_columns(pl.col("n").fill_null(0))


def _mean(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.Float64).mean()


def _containing(polygons: Any, points: pl.Series) -> tuple[Any, Any]:
    pairs = polygons.batch_contains(*pc.wkb_points_to_xy(points))
    return pairs[0::2], pairs[1::2]


def _first_hundred(frame: pl.DataFrame, largest: str, *then: str) -> pl.DataFrame:
    by = [largest, *then]
    rising = [False] + [True] * len(then)
    top = frame.top_k(100, by=by, reverse=rising)
    return top.sort(by, descending=[not up for up in rising], nulls_last=True)


class Canopy(Engine):
    def version(self) -> str:
        return version("pycanopy")

    def load(self, table: Table) -> None:
        """It reads the source files."""

    def connect(self, tables: Sequence[Table]) -> Client:
        return Plans(tables)
