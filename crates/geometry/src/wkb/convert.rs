//! To and from the `geo` crate's two-dimensional geometries.

use geo::{Geometry, GeometryCollection, LineString, MultiPoint, Point, Polygon};

use super::{Coords, Dimensions, Kind, Wkb, Writer};

/// Drops Z and M. `geo` has no empty point, so one becomes an empty multipoint.
pub fn to_geo(wkb: &Wkb<'_>) -> Geometry {
    match wkb.kind() {
        Kind::Point => {
            point(wkb).map_or_else(|| MultiPoint::new(Vec::new()).into(), Geometry::Point)
        }
        Kind::LineString => line(wkb.coords()).into(),
        Kind::Polygon => polygon(wkb).into(),
        Kind::MultiPoint => {
            Geometry::MultiPoint(wkb.parts().filter_map(|part| point(&part)).collect())
        }
        Kind::MultiLineString => {
            Geometry::MultiLineString(wkb.parts().map(|part| line(part.coords())).collect())
        }
        Kind::MultiPolygon => {
            Geometry::MultiPolygon(wkb.parts().map(|part| polygon(&part)).collect())
        }
        Kind::GeometryCollection => Geometry::GeometryCollection(GeometryCollection(
            wkb.parts().map(|part| to_geo(&part)).collect(),
        )),
    }
}

fn point(wkb: &Wkb<'_>) -> Option<Point> {
    wkb.coords().iter().next().map(Point)
}

fn line(coords: Coords<'_>) -> LineString {
    let mut vertices = Vec::new();
    coords.append_to(&mut vertices);
    LineString(vertices)
}

fn polygon(wkb: &Wkb<'_>) -> Polygon {
    let mut rings = wkb.rings().map(line);
    let shell = rings.next().unwrap_or_else(LineString::empty);
    Polygon::new(shell, rings.collect())
}

/// Appends a geometry as XY WKB.
pub fn from_geo(geometry: &Geometry, out: &mut Vec<u8>) {
    write(geometry, &mut Writer::new(out, Dimensions::Xy));
}

fn write(geometry: &Geometry, writer: &mut Writer<'_>) {
    match geometry {
        Geometry::Point(point) => writer.point(point.0),
        Geometry::Line(line) => writer.line_string([line.start, line.end]),
        Geometry::LineString(line) => writer.line_string(line.coords().copied()),
        Geometry::Polygon(polygon) => write_polygon(polygon, writer),
        Geometry::Rect(rect) => write_polygon(&rect.to_polygon(), writer),
        Geometry::Triangle(triangle) => write_polygon(&triangle.to_polygon(), writer),
        Geometry::MultiPoint(points) => {
            writer.collection(Kind::MultiPoint, points.0.len());
            points.iter().for_each(|point| writer.point(point.0));
        }
        Geometry::MultiLineString(lines) => {
            writer.collection(Kind::MultiLineString, lines.0.len());
            lines
                .iter()
                .for_each(|line| writer.line_string(line.coords().copied()));
        }
        Geometry::MultiPolygon(polygons) => {
            writer.collection(Kind::MultiPolygon, polygons.0.len());
            polygons
                .iter()
                .for_each(|polygon| write_polygon(polygon, writer));
        }
        Geometry::GeometryCollection(parts) => {
            writer.collection(Kind::GeometryCollection, parts.len());
            parts.iter().for_each(|part| write(part, writer));
        }
    }
}

fn write_polygon(polygon: &Polygon, writer: &mut Writer<'_>) {
    if polygon.exterior().0.is_empty() {
        return writer.empty(Kind::Polygon);
    }
    writer.polygon(1 + polygon.interiors().len());
    for ring in std::iter::once(polygon.exterior()).chain(polygon.interiors()) {
        writer.ring(ring.coords().copied());
    }
}
