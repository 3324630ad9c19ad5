//! FlatGeobuf's geometry tables, to and from WKB.

use flatbuffers::{FlatBufferBuilder, WIPOffset};
use flatgeobuf::{Geometry, GeometryArgs, GeometryType};
use quadlake_geometry::wkb::{Dimensions, Kind, Position, Wkb, Writer};

use crate::{Error, Result};

/// Appends the WKB of a geometry, whose type is `declared` if it names none. Parts can share
/// their coordinates, so that a small feature could ask for any amount: it may have `room` bytes.
pub(super) fn to_wkb(
    geometry: &Geometry,
    declared: GeometryType,
    dimensions: Dimensions,
    out: &mut Vec<u8>,
    room: usize,
) -> Result<()> {
    let own = Some(geometry.type_()).filter(|&own| own != GeometryType::Unknown);
    let code = own.unwrap_or(declared);
    let Some(&kind) = Kind::ALL.get(usize::from(code.0).wrapping_sub(1)) else {
        return Err(Error::Invalid(format!(
            "the geometry type {code:?} is not supported: only points, lines, polygons and their \
             collections are read"
        )));
    };
    let damaged = || Error::Invalid(format!("the {kind} is damaged"));
    if out.len() > room {
        return Err(damaged());
    }
    let mut writer = Writer::new(out, dimensions);
    let parts = geometry.parts().filter(|parts| !parts.is_empty());
    if let Some(parts) = parts.filter(|_| kind.is_collection()) {
        writer.collection(kind, parts.len());
        let part_type = GeometryType(kind.part_kind().map_or(0, |part| part as u8));
        return (parts.iter()).try_for_each(|part| to_wkb(&part, part_type, dimensions, out, room));
    }

    let xy = geometry.xy().unwrap_or_default();
    let (z, m) = (
        geometry.z().unwrap_or_default(),
        geometry.m().unwrap_or_default(),
    );
    let count = xy.len() / 2;
    if xy.len() % 2 == 1
        || [z, m]
            .iter()
            .any(|own| !own.is_empty() && own.len() != count)
    {
        return Err(damaged());
    }
    let vertex = |index: usize| Position {
        x: xy.get(2 * index),
        y: xy.get(2 * index + 1),
        z: if z.is_empty() { f64::NAN } else { z.get(index) },
        m: if m.is_empty() { f64::NAN } else { m.get(index) },
    };
    match (kind, count) {
        (_, 0) => writer.empty(kind),
        (Kind::Point, 1) => writer.point(vertex(0)),
        (Kind::LineString, _) => writer.line_string((0..count).map(vertex)),
        (Kind::MultiPoint, _) => {
            writer.collection(kind, count);
            (0..count).for_each(|index| writer.point(vertex(index)));
        }
        (Kind::Polygon | Kind::MultiLineString, _) => {
            let ends = geometry.ends().unwrap_or_default();
            writer.collection(kind, ends.len().max(1));
            let mut start = 0;
            let only = ends.is_empty().then_some(count);
            for end in ends.iter().map(|end| end as usize).chain(only) {
                if !(start..=count).contains(&end) {
                    return Err(damaged());
                }
                match kind {
                    Kind::Polygon => writer.ring((start..end).map(vertex)),
                    _ => writer.line_string((start..end).map(vertex)),
                }
                start = end;
            }
        }
        _ => return Err(damaged()),
    }
    Ok(())
}

/// Keeps its buffers from one geometry to the next.
#[derive(Default)]
pub(super) struct Encoder {
    xy: Vec<f64>,
    z: Vec<f64>,
    m: Vec<f64>,
    ends: Vec<u32>,
}

impl Encoder {
    pub fn encode<'a>(
        &mut self,
        geometry: &Wkb,
        builder: &mut FlatBufferBuilder<'a>,
    ) -> WIPOffset<Geometry<'a>> {
        let mut table = GeometryArgs {
            type_: GeometryType(geometry.kind() as u8),
            ..GeometryArgs::default()
        };
        if geometry.kind() >= Kind::MultiPolygon {
            let parts = geometry.parts().filter(|part| !part.is_empty());
            let parts: Vec<_> = parts.map(|part| self.encode(&part, builder)).collect();
            table.parts = Some(builder.create_vector(&parts));
            return Geometry::create(builder, &table);
        }
        let Self { xy, z, m, ends } = self;
        [&mut *xy, z, m].into_iter().for_each(Vec::clear);
        ends.clear();
        let dimensions = geometry.dimensions();
        geometry.for_each_sequence(|_, vertices| {
            for vertex in vertices.positions() {
                xy.extend([vertex.x, vertex.y]);
                z.extend(dimensions.has_z().then_some(vertex.z));
                m.extend(dimensions.has_m().then_some(vertex.m));
            }
            ends.extend((!vertices.is_empty()).then_some(xy.len() as u32 / 2));
        });
        let has_ends = geometry.kind() != Kind::MultiPoint && ends.len() > 1;
        table.ends = has_ends.then(|| builder.create_vector(ends));
        let mut vector =
            |values: &[f64]| (!values.is_empty()).then(|| builder.create_vector(values));
        (table.xy, table.z, table.m) = (vector(xy), vector(z), vector(m));
        Geometry::create(builder, &table)
    }
}
