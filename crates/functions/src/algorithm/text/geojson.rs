//! Reading one GeoJSON geometry object.

use quadlake_geometry::wkb::{Dimensions, Kind, Position, Wkb, Writer};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::framework::Outcome;

#[derive(Deserialize)]
struct Object<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    coordinates: Option<&'a RawValue>,
    #[serde(default)]
    geometries: Vec<Object<'a>>,
}

#[derive(Deserialize)]
#[serde(expecting = "two to four numbers")]
struct Vertex(
    f64,
    f64,
    #[serde(default)] Option<f64>,
    #[serde(default)] Option<serde::de::IgnoredAny>,
);

/// Appends the WKB. If any position has a height, those without one get 0.
pub(crate) fn parse(text: &str, out: &mut Vec<u8>) -> Outcome<()> {
    let (mut with_z, mut has_z) = (Vec::with_capacity(text.len()), false);
    let mut position = |Vertex(x, y, z, _measure)| {
        has_z |= z.is_some();
        Position {
            x,
            y,
            z: z.unwrap_or(0.0),
            m: 0.0,
        }
    };
    let object = serde_json::from_str(text).map_err(Into::into);
    let written = object.and_then(|object| {
        write(
            &object,
            &mut position,
            &mut Writer::new(&mut with_z, Dimensions::Xyz),
        )
    });
    written.map_err(|error| format!("invalid GeoJSON: {error}"))?;
    Writer::new(out, Dimensions::new(has_z, false)).geometry(&Wkb::parse(&with_z)?);
    Ok(())
}

fn write(
    object: &Object<'_>,
    position: &mut dyn FnMut(Vertex) -> Position,
    writer: &mut Writer<'_>,
) -> Outcome<()> {
    let kind = Kind::ALL
        .into_iter()
        .find(|kind| kind.name().eq_ignore_ascii_case(object.r#type));
    let kind = kind.ok_or_else(|| format!("`{}` is not a type of geometry", object.r#type))?;
    if kind == Kind::GeometryCollection {
        writer.collection(kind, object.geometries.len());
        return object
            .geometries
            .iter()
            .try_for_each(|part| write(part, position, writer));
    }
    let coordinates = object.coordinates.ok_or("there are no coordinates")?.get();
    match kind {
        _ if coordinates.trim_start_matches('[').trim_start() == "]" => writer.empty(kind),
        Kind::Point => writer.point(position(serde_json::from_str(coordinates)?)),
        Kind::LineString => writer.line_string(
            serde_json::from_str::<Vec<Vertex>>(coordinates)?
                .into_iter()
                .map(position),
        ),
        Kind::Polygon => {
            let rings: Vec<Vec<Vertex>> = serde_json::from_str(coordinates)?;
            writer.polygon(rings.len());
            rings
                .into_iter()
                .for_each(|ring| writer.ring(ring.into_iter().map(&mut *position)));
        }
        _ => {
            let parts: Vec<&RawValue> = serde_json::from_str(coordinates)?;
            writer.collection(kind, parts.len());
            let r#type = kind.part_kind().unwrap_or(kind).name();
            for part in parts {
                write(
                    &Object {
                        r#type,
                        coordinates: Some(part),
                        geometries: Vec::new(),
                    },
                    position,
                    writer,
                )?;
            }
        }
    }
    Ok(())
}
