//! ESRI's WKT, which GDAL and ArcGIS put in a citation where the keys cannot spell out a CRS.

use quadlake_geometry::crs::Crs;
use serde_json::{Value, json};

use super::read::axes;
use crate::{Error, Result};

pub(super) const PREFIX: &str = "ESRI PE String = ";

/// The names in WKT and in PROJJSON of the maps of the world that have no keys.
const METHODS: [[&str; 2]; 3] = [
    ["Mollweide", "Mollweide"],
    [
        "Interrupted_Goode_Homolosine",
        "Interrupted Goode Homolosine",
    ],
    ["Goode_Homolosine", "Interrupted Goode Homolosine"],
];
/// The same of their parameters, and the unit of each.
const PARAMETERS: [[&str; 3]; 3] = [
    ["Central_Meridian", "Longitude of natural origin", "degree"],
    ["False_Easting", "False easting", "metre"],
    ["False_Northing", "False northing", "metre"],
];

/// Its keys are those of Mercator on the ellipsoid, which lies up to 20 km off.
pub(super) fn is_web_mercator(wkt: &str) -> bool {
    let is_centred = PARAMETERS
        .iter()
        .all(|[name, ..]| parameter(wkt, name) == 0.0);
    method(wkt) == Some("Mercator_Auxiliary_Sphere") && wkt.contains("WGS_1984") && is_centred
}

/// Reads any definition of a CRS, and these projections too.
pub(in crate::geotiff) fn parse(wkt: &str) -> Result<Crs> {
    let crs = match world_map(wkt) {
        Some(projjson) => Crs::from_json(&projjson),
        None if is_web_mercator(wkt) => Crs::from_epsg(3857),
        None => Crs::parse(wkt),
    };
    crs.map_err(Error::invalid)
}

fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

fn method(wkt: &str) -> Option<&str> {
    between(wkt, "PROJECTION[\"", "\"")
}

fn parameter(wkt: &str, name: &str) -> f64 {
    let (wkt, before) = (wkt.to_lowercase(), format!("\"{}\",", name.to_lowercase()));
    between(&wkt, &before, "]").map_or(0.0, |text| text.trim().parse().unwrap_or(f64::NAN))
}

fn world_map(wkt: &str) -> Option<Value> {
    let [own, method] = METHODS.iter().find(|[own, _]| Some(*own) == method(wkt))?;
    // Goode's map is also cut for the oceans, and not at all.
    let is_for_land = *own != "Goode_Homolosine" || parameter(wkt, "Option") == 1.0;
    let unit = wkt.rsplit_once("UNIT[")?.1.split([',', ']']).nth(1)?;
    if !is_for_land || unit.trim().parse() != Ok(1.0) {
        return None;
    }
    let base = Crs::parse(&format!(
        "GEOGCS[{}",
        between(wkt, "GEOGCS[", ",PROJECTION[")?
    ))
    .ok()?;
    let parameters = PARAMETERS
        .map(|[own, name, unit]| json!({"name": name, "value": parameter(wkt, own), "unit": unit}));
    Some(json!({
        "type": "ProjectedCRS",
        "name": method,
        "base_crs": base.to_projjson(),
        "conversion": {"name": "unknown", "method": {"name": method}, "parameters": parameters},
        "coordinate_system": axes("Cartesian", ["Easting", "Northing"], &"metre".into()),
    }))
}

/// The WKT of one of these maps of the world, given as PROJJSON.
pub(super) fn to_wkt(crs: &Value) -> Option<String> {
    let [method, _] = METHODS
        .iter()
        .find(|[_, name]| crs["conversion"]["method"]["name"] == *name)?;
    let base = Crs::from_json(&crs["base_crs"]).ok()?.to_wkt()?;
    let mut wkt = format!(r#"PROJCS["{method}",{base},PROJECTION["{method}"]"#);
    for given in crs["conversion"]["parameters"].as_array()? {
        let is_own =
            |[_, name, unit]: &&[&str; 3]| given["name"] == *name && given["unit"] == *unit;
        let [name, ..] = PARAMETERS.iter().find(is_own)?;
        wkt += &format!(r#",PARAMETER["{name}",{:?}]"#, given["value"].as_f64()?);
    }
    (crs["coordinate_system"]["axis"][0]["unit"] == "metre").then(|| wkt + r#",UNIT["Meter",1.0]]"#)
}
