//! PROJJSON for EPSG codes, in the form that PROJ accepts.

use serde_json::{Value, json};

use super::{code, dialect};

pub(super) fn contains(code: u32) -> bool {
    published(code).is_some() || projjson(code).is_some()
}

pub(super) fn projjson(code: u32) -> Option<Value> {
    match published(code) {
        Some(text) => serde_json::from_str(text).ok().map(complete),
        // Only proj-core has the deprecated codes.
        None => dialect::write_projjson(&proj_core::lookup_epsg(code)?).ok(),
    }
}

fn published(code: u32) -> Option<&'static str> {
    epsg_utils::epsg_to_projjson(code.try_into().ok()?).ok()
}

/// Adds what epsg-utils leaves out because WKT does, but PROJ requires: the axes of a base CRS.
pub(super) fn complete(mut crs: Value) -> Value {
    if let Some(components) = crs.get_mut("components").and_then(Value::as_array_mut) {
        components
            .iter_mut()
            .for_each(|part| *part = complete(part.take()));
    }
    let axes = crs.pointer_mut("/coordinate_system/axis");
    (axes.and_then(Value::as_array_mut).into_iter().flatten()).for_each(conform_polar_axis);
    if let Some(base) = crs
        .get_mut("base_crs")
        .filter(|base| base.get("coordinate_system").is_none())
    {
        let axis = |name, abbreviation, direction| json!({"name": name, "abbreviation": abbreviation, "direction": direction, "unit": "degree"});
        match code::epsg_from_projjson(base).and_then(projjson) {
            Some(whole) => *base = whole,
            None => {
                let latitude = axis("Geodetic latitude", "Lat", "north");
                let longitude = axis("Geodetic longitude", "Lon", "east");
                base["coordinate_system"] =
                    json!({"subtype": "ellipsoidal", "axis": [latitude, longitude]});
            }
        }
    }
    crs
}

/// epsg-utils spells an axis along a meridian as WKT does, which PROJJSON's schema forbids.
fn conform_polar_axis(axis: &mut Value) {
    let Some(meridian) = axis.get_mut("meridian").and_then(Value::as_object_mut) else {
        return;
    };
    if meridian.get("unit").is_some_and(|unit| unit == "degree") {
        meridian.remove("unit");
    }
    if let Some(direction @ ("North" | "South")) = axis["direction"].as_str() {
        axis["direction"] = direction.to_lowercase().into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polar_axes_are_spelled_as_proj_spells_them() {
        let axis = &projjson(3413).unwrap()["coordinate_system"]["axis"][0];
        assert_eq!(axis["direction"], "south");
        assert_eq!(axis["meridian"], json!({"longitude": 45.0}));
    }
}
