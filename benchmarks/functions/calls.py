"""A call of each function that a peer also has.

`g` is a table's shape and `h` a shifted copy; `l` is the outline of `g`, `p` a point near it, and
`x` and `y` that point's ordinates. `wkt`, `wkb` and `json` are `g` written down.
"""


def _calls(text: str) -> list[str]:
    return [call.strip() for line in text.splitlines() for call in line.split(";") if call.strip()]


OF_POINTS = _calls("""
    ST_Point(x, y); ST_MakePoint(x, y); ST_PointZ(x, y, x); ST_PointM(x, y, x); ST_X(g); ST_Y(g)
    ST_PointZM(x, y, x, y); ST_Z(g); ST_M(g); ST_MakeEnvelope(x, y, x + 1, y + 1); ST_Azimuth(g, h)
    ST_MakeLine(g, h); ST_GeoHash(g, 9)
""")

OF_POLYGONS = _calls("""
    ST_Area(g); ST_Perimeter(g); ST_Length(l); ST_ExteriorRing(g); ST_InteriorRingN(g, 1)
    ST_NumInteriorRings(g); ST_NRings(g); ST_NumPoints(l); ST_StartPoint(l); ST_EndPoint(l)
    ST_PointN(l, 2); ST_IsClosed(l); ST_IsRing(l); ST_MakePolygon(l); ST_Boundary(g); ST_Reverse(g)
    ST_Simplify(g, 0.001); ST_SimplifyPreserveTopology(g, 0.001); ST_RemoveRepeatedPoints(l)
    ST_LineInterpolatePoint(l, 0.3); ST_LineInterpolatePoints(l, 0.3, true); ST_LineMerge(l)
    ST_LineSubstring(l, 0.2, 0.6); ST_LineLocatePoint(l, p); ST_Node(l); ST_BuildArea(l)
    ST_Segmentize(g, 0.002); ST_UnaryUnion(g)
    ST_MinimumRotatedRectangle(g); ST_IsValidReason(g)
""")

OF_ANY = _calls("""
    ST_GeomFromText(wkt); ST_GeomFromWKB(wkb); ST_GeomFromGeoJSON(json); ST_AsText(g)
    ST_AsGeoJSON(g); ST_AsEWKB(g); ST_AsSVG(g, 0, 15); ST_Transform(g, 'EPSG:4326', 'EPSG:3857')
    ST_XMin(g); ST_YMax(g); ST_GeometryType(g); ST_IsEmpty(g); ST_NPoints(g)
    ST_Dimension(g); ST_Zmflag(g); ST_HasZ(g); ST_HasM(g); ST_IsCollection(g); ST_NumGeometries(g)
    ST_GeometryN(g, 1); ST_Points(g); ST_Dump(g); ST_Multi(g); ST_CollectionExtract(g, 3)
    ST_Force2D(g); ST_Force3D(g, 1.0); ST_Force3DM(g, 1.0); ST_Force4D(g, 1.0, 2.0); ST_Normalize(g)
    ST_FlipCoordinates(g); ST_Translate(g, 1.0, 2.0); ST_Scale(g, 2.0, 3.0); ST_Rotate(g, 1.0)
    ST_RotateX(g, 1.0); ST_Affine(g, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0); ST_Intersects(g, h)
    ST_Disjoint(g, h); ST_Contains(g, p); ST_Within(g, h); ST_Covers(g, h); ST_CoveredBy(p, g)
    ST_Touches(g, h); ST_Crosses(g, h); ST_Overlaps(g, h); ST_Equals(g, h); ST_Relate(g, h)
    ST_ContainsProperly(g, h); ST_DWithin(g, h, 0.001); ST_Distance(g, p); ST_ShortestLine(g, p)
    ST_ClosestPoint(g, p); ST_MaxDistance(g, p); ST_HausdorffDistance(g, h); ST_IsValid(g)
    ST_IsSimple(g); ST_MakeValid(g); ST_Envelope(g); ST_Expand(g, 1.0); ST_Centroid(g)
    ST_PointOnSurface(g); ST_ConvexHull(g); ST_Buffer(g, 0.001); ST_ReducePrecision(g, 0.0001)
    ST_Intersection(g, h); ST_Union(g, h); ST_Difference(g, h); ST_SymDifference(g, h)
""")

# Where DuckDB spells a call otherwise.
IN_DUCKDB = {
    # Without the cast it gives back its two arguments as a struct, and no geometry.
    "ST_MakePoint(x, y)": "ST_MakePoint(x, y)::GEOMETRY",
    "ST_AsSVG(g, 0, 15)": "ST_AsSVG(g, false, 15)",
    "ST_Force3D(g, 1.0)": "ST_Force3DZ(g, 1.0)",
    "ST_Transform(g, 'EPSG:4326', 'EPSG:3857')": "ST_Transform(g, 'EPSG:4326', 'EPSG:3857', true)",
}
