"""An expression for every spatial function, of a shape `a` or of two shapes `a` and `b`."""

from typing import Literal, NamedTuple


class Case(NamedTuple):
    sql: str
    # See `agree` in test_postgis.py.
    match: Literal["same", "points", "rough"] = "same"
    # Asked of PostGIS: the rows to compare.
    where: str = "true"
    # PostGIS's spelling, where it differs.
    theirs: str | None = None
    tolerance: float = 1e-9


def each(text: str, **settings: object) -> list[Case]:
    calls = [call.strip() for line in text.splitlines() for call in line.split(";")]
    return [Case(call)._replace(**settings) for call in calls if call]  # type: ignore[arg-type]


def listed(sql: str, column: str = "geom", **settings: object) -> Case:
    """A function that gives a list here, and a set in PostGIS."""
    theirs = f"ARRAY(SELECT ST_AsBinary({column}) FROM {sql} AS item)"
    return Case(sql, theirs=theirs)._replace(**settings)  # type: ignore[arg-type]


FILLED = "NOT ST_IsEmpty(a)"
VALID = "ST_IsValid(a)"
FLAT = "ST_NDims(a) = 2"
NO_M = "NOT ST_HasM(a)"
PLAIN = "GeometryType(a) <> 'GEOMETRYCOLLECTION'"
NO_REPEAT = "ST_NPoints(ST_RemoveRepeatedPoints(a)) = ST_NPoints(a)"
# PostGIS adds up unsigned triangles for a centroid on the globe, which is right only for these.
CONVEX = (
    "(ST_Dimension(a) < 2 OR ST_Equals(a, ST_ConvexHull(a)) AND ST_Area(a) > 0 AND ST_XMax(a) < 99)"
)
BOTH = "ST_IsValid(a) AND ST_IsValid(b)"
BOTH_FILLED = "NOT ST_IsEmpty(a) AND NOT ST_IsEmpty(b)"
BOTH_PLAIN = f"{PLAIN} AND GeometryType(b) <> 'GEOMETRYCOLLECTION'"
POINTS = f"GeometryType(a) LIKE 'POINT%' AND GeometryType(b) LIKE 'POINT%' AND {BOTH_FILLED}"
X, Y = "ST_XMin(a)", "ST_YMax(a)"
WGS84 = "'SPHEROID[\"WGS 84\",6378137,298.257223563]'"

OF_ONE = [
    *each(f"""
        ST_Point({X}, {Y}); ST_MakePoint({X}, {Y}, 3, 4); ST_PointZ({X}, {Y}, 3)
        ST_PointM({X}, {Y}, 3); ST_PointZM({X}, {Y}, 3, 4); ST_MakeEnvelope({X}, -9, 50, {Y})
        ST_LineFromMultiPoint(a); ST_MakePolygon(a); ST_Polygon(a, 4326)
        ST_MakePolygon(ST_ExteriorRing(a)); ST_Square({Y} + 20, 2, -1); ST_Hexagon({Y} + 20, -3, 2)
        ST_TileEnvelope(10, ST_NPoints(a) % 1000, 5); ST_AsBinary(a); ST_AsHEXEWKB(a)
        ST_AsHEXEWKB(ST_SetSRID(a, 4326)); ST_GeomFromEWKB(ST_AsEWKB(a)); ST_SRID(a)
        ST_GeomFromWKB(ST_AsBinary(a)); ST_GeomFromText(ST_AsText(a)); ST_AsText(a, 6)
        ST_AsEWKT(ST_SetSRID(a, 4326), 6); ST_AsGeoJSON(a, 6)
        ST_GeomFromGeoJSON(ST_AsGeoJSON(a, 6)); ST_PointFromText(ST_AsText(a))
        ST_LineFromText(ST_AsText(a)); ST_MPolyFromText(ST_AsText(a))
        ST_PolygonFromText(ST_AsText(a)); ST_MPointFromText(ST_AsText(a)); ST_AsSVG(a, 0, 6)
        ST_MLineFromText(ST_AsText(a)); ST_GeomCollFromText(ST_AsText(a)); ST_GeoHash(a)
        ST_GeoHash(a, 7); ST_GeomFromGeoHash(ST_GeoHash(a, 6))
        ST_PointFromGeoHash(ST_GeoHash(a, 9), 5); ST_AsEncodedPolyline(ST_SetSRID(a, 4326))
        ST_Transform(ST_SetSRID(a, 4326), 3857); ST_X(a); ST_Y(a); ST_Z(a); ST_M(a); ST_XMin(a)
        ST_YMin(a); ST_XMax(a); ST_YMax(a); ST_ZMin(a); ST_ZMax(a); ST_GeometryType(a)
        GeometryType(a); ST_IsEmpty(a); ST_NPoints(a); ST_Dimension(a); ST_NDims(a); ST_Zmflag(a)
        ST_HasZ(a); ST_HasM(a); ST_IsCollection(a); ST_IsClosed(a); ST_NumGeometries(a)
        ST_NumPoints(a); ST_NumInteriorRings(a); ST_NRings(a); ST_GeometryN(a, 1)
        ST_GeometryN(a, 2); ST_PointN(a, 2); ST_PointN(a, -2); ST_StartPoint(a)
        ST_EndPoint(a); ST_ExteriorRing(a); ST_InteriorRingN(a, 1); ST_Points(a); ST_Multi(a)
        ST_ForceCollection(a); ST_CollectionExtract(a); ST_CollectionExtract(a, 1)
        ST_CollectionExtract(a, 3); ST_CollectionHomogenize(a); ST_Force2D(a); ST_Force3D(a, 7)
        ST_Force3DM(a); ST_Force4D(a, 7, 8); ST_Reverse(a); ST_FlipCoordinates(a)
        ST_SwapOrdinates(a, 'xz'); ST_ShiftLongitude(a); ST_Translate(a, 1, 2, 3); ST_Scale(a, 2, 3)
        ST_TransScale(a, 1, 2, 3, 4); ST_Rotate(a, 1); ST_Rotate(a, 1, 2, 3); ST_RotateX(a, 1)
        ST_RotateY(a, 1); ST_Affine(a, 1, 2, 3, 4, 5, 6); ST_AddPoint(a, ST_Point(7, 7))
        ST_Affine(a, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12); ST_AddPoint(a, ST_Point(7, 7), 1)
        ST_SetPoint(a, -1, ST_Point(7, 7)); ST_RemovePoint(a, 1); ST_IsValid(a); ST_IsSimple(a)
        ST_IsRing(a); ST_Area(a); ST_Length(a); ST_Perimeter(a); ST_3DLength(a); ST_3DPerimeter(a)
        ST_Project(a, 5, 1); ST_Envelope(a); ST_Expand(a, 1); ST_Expand(a, 1, 2)
        ST_Simplify(a, 0.5); ST_Simplify(a, 0.001); ST_Simplify(a, 5, true)
        ST_SimplifyVW(a, 0.000001)
        ST_SnapToGrid(a, 0.5); ST_SnapToGrid(a, 3, 0.01); ST_Segmentize(a, 0.7)
        ST_LineInterpolatePoint(a, 0.3)
        ST_LineInterpolatePoint(a, 1); ST_AddMeasure(a, 2, 9)
        ST_LineSubstring(a, 0.21, 0.7); ST_LineSubstring(a, 0.4, 0.4); ST_LocateAlong(a, 5.5, 1)
        ST_LocateAlong(ST_AddMeasure(a, 0, 1), 0.37); ST_Collect(a, NULL)
        ST_Collect(ARRAY[a, a, a])
        ST_MakeLine(ARRAY[ST_StartPoint(a), ST_Point(1, 2), ST_Point(3, 4)])
    """),
    *each("ST_PointInsideCircle(a, 2, 2, 3)", where=f"{FILLED} AND GeometryType(a) = 'POINT'"),
    *each(
        "ST_LineFromEncodedPolyline(ST_AsEncodedPolyline(ST_SetSRID(a, 4326)))",
        where=f"ST_Length(a) > 0 AND {NO_REPEAT}",
    ),
    *each("ST_RemoveRepeatedPoints(a, 0.4)", where="ST_Dimension(a) > 0"),
    *each("ST_Normalize(a); ST_ConvexHull(a); ST_PointOnSurface(a)", where=f"{VALID} AND {NO_M}"),
    *each(
        """
        ST_IsPolygonCW(a); ST_IsPolygonCCW(a); ST_ForcePolygonCW(a); ST_ForcePolygonCCW(a)
        ST_Centroid(a); ST_Area(ST_OrientedEnvelope(a))
    """,
        where=VALID,
    ),
    *each("ST_Boundary(a)", match="points", where=VALID),
    *each(
        """
        ST_UnaryUnion(a); ST_LineMerge(a); ST_BuildArea(ST_Node(a))
        ST_BuildArea(ST_Boundary(a)); ST_ClipByBox2D(a, ST_MakeEnvelope(1.5, 0.5, 4.85, 45.75))
        ST_ReducePrecision(a, 0.0001); ST_Split(a, ST_GeomFromText('LINESTRING(1.5 -9,4.9 50)'))
    """,
        match="points",
        where=f"{VALID} AND {NO_M}",
    ),
    *each(
        """
        ST_NumGeometries(ST_LineMerge(ST_Node(a)))
        ST_NumGeometries(ST_LineMerge(a, true))
        ST_NumGeometries(ST_Split(a, ST_GeomFromText('LINESTRING(1.5 -9,4.9 50)')))
    """,
        where=f"{VALID} AND {FILLED} AND ST_IsSimple(a)",
    ),
    *each("ST_MakeValid(a)", match="points", where=NO_M),
    *each("ST_IsValid(ST_MakeValid(a))"),
    *each(
        """
        ST_Buffer(a, 0.4); ST_Buffer(a, -0.1); ST_Buffer(a, 0.4, 16)
        ST_Buffer(a, 0.01, 'endcap=square join=mitre'); ST_Buffer(a, 0.01, 'endcap=flat join=bevel')
    """,
        match="rough",
        where=VALID,
    ),
    # These promise a property, and are free in how they reach it.
    *each(
        """
        ST_IsValid(ST_SimplifyPreserveTopology(a, 0.5))
        ST_NRings(ST_SimplifyPreserveTopology(a, 3))
        ST_HausdorffDistance(a, ST_SimplifyPreserveTopology(a, 0.003)) <= 0.003
        ST_IsValid(ST_ReducePrecision(a, 0.5))
    """,
        where=VALID,
    ),
    # PostGIS rounds the box to single precision.
    Case("ST_BoundingDiagonal(a)", theirs="ST_BoundingDiagonal(a, true)", where=FILLED),
    # Where hundreds of vertices go, PostGIS keeps others among the last few.
    Case("ST_SimplifyVW(a, 0.3)", where="ST_NPoints(a) < 25"),
    # PostGIS sorts a multipoint as it does so.
    Case("ST_RemoveRepeatedPoints(a)", match="points", where=VALID),
    Case("ST_NPoints(ST_RemoveRepeatedPoints(a))"),
    # PostGIS zeroes the new measures of a line that has no Z.
    *each("ST_ChaikinSmoothing(a); ST_ChaikinSmoothing(a, 2, true)", where="ST_Zmflag(a) <> 1"),
    # PostGIS gives stray numbers for a line of no length.
    Case("ST_LineInterpolatePoints(a, 0.3)", where=VALID),
    # PostGIS does not quite close the ring.
    Case("ST_RemovePoint(ST_ExteriorRing(ST_MinimumBoundingCircle(a, 3)), 12)", where=VALID),
    Case("ST_Buffer(a, 0)", match="points", where=f"{VALID} AND {FLAT}"),
    # PostGIS makes a line of one vertex of a repeated one.
    *each("ST_Node(a)", match="points", where=f"{VALID} AND {NO_M} AND {NO_REPEAT}"),
    *each(
        "ST_NumGeometries(ST_Node(a))",
        where=f"{VALID} AND {FILLED} AND ST_IsSimple(a) AND {NO_REPEAT}",
    ),
    # A ring may have both flaws.
    Case("replace(split_part(ST_IsValidReason(a), '[', 1), 'Ring Self', 'Self')"),
    Case("ST_AsHEXEWKB(a)::geometry"),
    listed("ST_Dump(a)"),
    listed("ST_DumpPoints(a)"),
    listed("ST_DumpRings(a)"),
    listed("ST_DumpSegments(a)"),
    listed("ST_SquareGrid(1.7, a)", match="points"),
    listed("ST_Subdivide(a, 8)", "item", match="points", where=f"{VALID} AND {FLAT} AND {PLAIN}"),
    Case(
        "ST_HexagonGrid(1.7, a)",
        match="points",
        theirs="""ARRAY(SELECT ST_AsBinary(geom) FROM ST_HexagonGrid(1.7, ST_Expand(a, 9))
                  WHERE geom && a)""",
        # Where a cell only touches the box, rounding decides.
        where=f"{X} <> round({X}) AND ST_YMin(a) <> 0",
    ),
    Case(
        "ST_TransformApprox(ST_SetSRID(a, 4326), 3035, 5)",
        theirs="ST_Transform(ST_SetSRID(a, 4326), 3035)",
    ),
]

OF_TWO = [
    *each(
        """
        ST_Intersects(a, b); ST_Disjoint(a, b); ST_Contains(a, b); ST_Within(a, b); ST_Covers(a, b)
        ST_CoveredBy(a, b); ST_Touches(a, b); ST_Crosses(a, b); ST_Overlaps(a, b); ST_Equals(a, b)
        ST_ContainsProperly(a, b); ST_Relate(a, b, 'T*T***T**')
        ST_RelateMatch(ST_Relate(a, b), '**F**F***'); ST_DWithin(a, b, 1.1); ST_Distance(a, b)
        ST_Length(ST_ShortestLine(a, b)); ST_Length(ST_LongestLine(a, b)); ST_MaxDistance(a, b)
        ST_Distance(ST_ClosestPoint(a, b), b); ST_Distance(ST_ClosestPoint(a, b), a)
        ST_HausdorffDistance(a, b); a <-> b; a && b
    """,
        where=BOTH,
    ),
    *each(
        """
        ST_OrderingEquals(a, b); ST_Collect(a, b); ST_Azimuth(a, b)
        ST_InterpolatePoint(a, b)
    """,
        where=BOTH_FILLED,
    ),
    # GEOS 3.14 misses the ends of some multilines that lie apart from the other shape.
    Case(
        "ST_Relate(a, b)",
        where=f"{BOTH} AND NOT 'MULTILINESTRING' IN (GeometryType(a), GeometryType(b))",
    ),
    Case("ST_LineLocatePoint(a, b)", where=f"{BOTH} AND {BOTH_FILLED}"),
    # On longer paths GEOS 3.14 can give too much, and takes minutes.
    Case("ST_FrechetDistance(a, b)", where="ST_NPoints(a) < 4 AND ST_NPoints(b) < 50"),
    *each(
        "ST_MakeLine(a, b)",
        where=f"ST_Dimension(a) < 2 AND ST_Dimension(b) < 2 AND {BOTH} AND {BOTH_FILLED}",
    ),
    *each(
        """
        ST_Angle(a, ST_Point(3, 3.5), b); ST_Angle(a, b, ST_Point(0, 1), ST_Point(1, 3))
        ST_Area(ST_MakeBox2D(a, b))
    """,
        where=POINTS,
    ),
    *each(
        """
        ST_Intersection(a, b); ST_Union(a, b); ST_Difference(a, b); ST_SymDifference(a, b)
    """,
        match="points",
        where=f"{BOTH} AND {NO_M} AND NOT ST_HasM(b) AND {BOTH_PLAIN}",
    ),
]

G, H = "a::geography", "b::geography"
OF_ONE_ON_GLOBE = [
    *each(
        f"""
        ST_Length({G}); ST_Length({G}, false); ST_Perimeter({G}); ST_SRID({G}); {G}::geometry
        geometry(geography(a)); ST_GeogFromText(ST_AsText(a)); ST_GeogFromWKB(ST_AsBinary(a))
        ST_Project({G}, 100000, 1); ST_LengthSpheroid(ST_Force2D(a), {WGS84})
    """,
        where=PLAIN,
    ),
    *each(f"ST_Area({G})", where=VALID, tolerance=1e-6),
    # PostGIS is 0.7% under the exact area on a sphere, which test_nearness.py checks.
    *each(f"ST_Area({G}, false)", where=VALID, tolerance=0.015),
    *each(f"ST_Segmentize({G}, 90000)", where=FLAT, tolerance=1e-7),
    *each(f"ST_Area(ST_Buffer({G}, 20000))", where=f"{VALID} AND {Y} < 60", tolerance=0.02),
    *each(
        f"ST_Centroid({G})",
        where=f"{VALID} AND {FILLED} AND {FLAT} AND {PLAIN} AND {CONVEX}",
        tolerance=0.02,
    ),
]

OF_TWO_ON_GLOBE = [
    *each(
        f"""
        ST_Distance({G}, {H}); ST_Distance(a, b, false); ST_DistanceSphere(a, b); {G} <-> {H}
        ST_DistanceSpheroid(a, b, {WGS84}); ST_DWithin({G}, {H}, 60000)
        ST_DWithin({G}, {H}, 60000, false); ST_Intersects({G}, {H})
    """,
        where=f"{BOTH} AND {BOTH_FILLED}",
        tolerance=1e-6,
    ),
    *each(f"ST_Azimuth({G}, {H})", where=f"{POINTS} AND NOT ST_Equals(a, b)"),
    *each(
        f"ST_Covers({G}, {H}); ST_CoveredBy({H}, {G})",
        where=f"{BOTH} AND {BOTH_FILLED} AND ST_Dimension(a) = 2 AND GeometryType(b) = 'POINT'",
    ),
]

# Over the shapes in groups of five.
AGGREGATES = [
    *each(
        "ST_Collect(ST_Force2D(a) ORDER BY id); ST_MakeLine(ST_StartPoint(a) ORDER BY id)",
        where=FLAT,
    ),
    *each("ST_Union(a); ST_Union(array_agg(a))", match="points", where=f"{VALID} AND {FLAT}"),
    Case("ST_Extent(a)", theirs="ST_Extent(a)::geometry", where=f"{FILLED} AND {VALID}"),
    Case(
        "ST_Polygonize(a)",
        match="points",
        theirs="ST_Polygonize(ARRAY[ST_Node(ST_Collect(a))])",
        where=f"{VALID} AND {FLAT} AND GeometryType(a) = 'LINESTRING'",
    ),
]
