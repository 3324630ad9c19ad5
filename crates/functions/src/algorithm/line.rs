//! One line through several geometries.

use quadlake_geometry::wkb::{Dimensions, Kind, Position, Role, Wkb, Writer};

use super::members::plain_points;
use super::paths::filled;
use crate::framework::Outcome;

/// Replaces `vertices` with those of the points and lines, in order, and gives their dimensions.
pub(crate) fn join_vertices(
    geometries: &[Wkb<'_>],
    vertices: &mut Vec<Position>,
) -> Outcome<Dimensions> {
    vertices.clear();
    let (mut has_z, mut has_m) = (false, false);
    for geometry in geometries {
        let (kind, dimensions) = (geometry.kind(), geometry.dimensions());
        if !matches!(
            kind.part_kind().unwrap_or(kind),
            Kind::Point | Kind::LineString
        ) {
            return Err(format!("expected points or lines, not a {kind}").into());
        }
        has_z |= dimensions.has_z();
        has_m |= dimensions.has_m();
        geometry.for_each_sequence(|role, coords| {
            let continues_line =
                role == Role::Line && vertices.last().map(Position::xy) == coords.iter().next();
            let added = coords.positions().skip(continues_line.into());
            vertices.extend(added.map(|vertex| filled(vertex, dimensions, 0.0, 0.0)));
        });
    }
    Ok(Dimensions::new(has_z, has_m))
}

/// Writes the line through the points and lines. `vertices` is only a buffer.
#[inline]
pub(crate) fn write_line(
    geometries: &[Wkb<'_>],
    vertices: &mut Vec<Position>,
    out: &mut Vec<u8>,
) -> Outcome<()> {
    if let [a, b] = geometries
        && let Some(ends) = plain_points(a, b)
    {
        Writer::new(out, Dimensions::Xy).line_string(ends);
        return Ok(());
    }
    let dimensions = join_vertices(geometries, vertices)?;
    Writer::new(out, dimensions).line_string(vertices.iter().copied());
    Ok(())
}
