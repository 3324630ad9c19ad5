//! Rewriting a geometry's vertices, keeping its structure.

use quadlake_geometry::wkb::{Coords, Dimensions, Kind, Position, Role, Wkb, Writer};

use super::memory::check_memory;
use crate::framework::Outcome;

/// The most vertices or parts that a function makes for one row from a few numbers.
const MAX_MADE: usize = 10_000_000;
/// Of a vertex that is being edited, and then written.
const MADE_BYTES: usize = 96;

pub(crate) fn check_size(count: f64, what: &str) -> Outcome<()> {
    match count <= MAX_MADE as f64 {
        true => check_memory(count as usize * MADE_BYTES),
        false => Err(format!("the result would have more than {MAX_MADE} {what}").into()),
    }
}

/// The point at `fraction` of the way from `start` to `end`.
#[inline]
pub(crate) fn between(start: Position, end: Position, fraction: f64) -> Position {
    if fraction == 1.0 {
        return end;
    }
    let mix = |start: f64, end: f64| start + (end - start) * fraction;
    Position {
        x: mix(start.x, end.x),
        y: mix(start.y, end.y),
        z: mix(start.z, end.z),
        m: mix(start.m, end.m),
    }
}

/// A vertex that has `dimensions`, with these values for the ordinates that it lacks.
#[inline]
pub(crate) fn filled(vertex: Position, dimensions: Dimensions, z: f64, m: f64) -> Position {
    Position {
        z: if dimensions.has_z() { vertex.z } else { z },
        m: if dimensions.has_m() { vertex.m } else { m },
        ..vertex
    }
}

/// Changes each point, line and ring, in a buffer that serves one after another.
#[derive(Default)]
pub(crate) struct Editor(Vec<Position>);

impl Editor {
    /// A path that `change` empties is left out, and a polygon with its shell. Nothing is written
    /// if that leaves nothing.
    pub fn edit(
        &mut self,
        geometry: &Wkb<'_>,
        out: &mut Vec<u8>,
        change: &mut impl FnMut(Role, &mut Vec<Position>) -> Outcome<()>,
    ) -> Outcome<()> {
        if geometry.is_empty() {
            out.extend(geometry.bytes());
            return Ok(());
        }
        let (start, kind, dimensions) = (out.len(), geometry.kind(), geometry.dimensions());
        let mut writer = Writer::new(out, dimensions);
        writer.header(kind);
        let mut kept = 0;
        match kind {
            Kind::Point | Kind::LineString => {
                let role = if kind == Kind::Point {
                    Role::Point
                } else {
                    Role::Line
                };
                let path = self.changed(role, geometry.coords(), change)?;
                kept = path.len();
                match (role, path) {
                    (Role::Point, [point, ..]) => writer.vertex(*point),
                    _ => writer.ring(path.iter().copied()),
                }
            }
            Kind::Polygon => {
                let count = writer.reserve_count();
                for ring in geometry.rings() {
                    let role = if kept == 0 { Role::Shell } else { Role::Hole };
                    match self.changed(role, ring, change)? {
                        [] if role == Role::Shell => break,
                        [] => continue,
                        ring => writer.ring(ring.iter().copied()),
                    }
                    kept += 1;
                }
                writer.set_count(count, kept);
            }
            _ => {
                let count = writer.reserve_count();
                for part in geometry.parts() {
                    let before = out.len();
                    self.edit(&part, out, change)?;
                    kept += usize::from(out.len() > before);
                }
                Writer::new(out, dimensions).set_count(count, kept);
            }
        }
        if kept == 0 {
            out.truncate(start);
        }
        Ok(())
    }

    /// Like [`Self::edit`], where changing cannot fail.
    pub fn rewrite(
        &mut self,
        geometry: &Wkb<'_>,
        out: &mut Vec<u8>,
        mut change: impl FnMut(Role, &mut Vec<Position>),
    ) -> Outcome<()> {
        self.edit(geometry, out, &mut |role, path| {
            change(role, path);
            Ok(())
        })
    }

    #[inline]
    fn changed(
        &mut self,
        role: Role,
        coords: Coords<'_>,
        change: &mut impl FnMut(Role, &mut Vec<Position>) -> Outcome<()>,
    ) -> Outcome<&[Position]> {
        self.0.clear();
        coords.append_positions_to(&mut self.0);
        if !self.0.is_empty() {
            change(role, &mut self.0)?;
        }
        Ok(&self.0)
    }
}

/// Writes a geometry with each line and ring running the other way.
pub(crate) fn reverse(geometry: &Wkb<'_>, out: &mut Vec<u8>) {
    let (mut writer, kind) = (Writer::new(out, geometry.dimensions()), geometry.kind());
    match kind {
        Kind::Point => writer.geometry(geometry),
        Kind::LineString => {
            writer.header(kind);
            writer.reversed(&geometry.coords());
        }
        Kind::Polygon => {
            writer.polygon(geometry.rings().len());
            (geometry.rings()).for_each(|ring| writer.reversed(&ring));
        }
        _ => {
            writer.collection(kind, geometry.parts().len());
            geometry.parts().for_each(|part| reverse(&part, out));
        }
    }
}

/// The fewest vertices that a path may have.
pub(crate) fn least_vertices(role: Role) -> usize {
    match role {
        Role::Point => 1,
        Role::Line => 2,
        Role::Shell | Role::Hole => 4,
    }
}

pub(crate) fn is_ring(role: Role) -> bool {
    matches!(role, Role::Shell | Role::Hole)
}
