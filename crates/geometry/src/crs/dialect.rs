//! proj-wkt's PROJJSON has the names of WKT 1, where PROJ's has those of the EPSG registry.

use proj_core::{CrsDef, ProjectionMethod};
use serde_json::Value;

use super::{CrsError, registry};

/// What PROJJSON means, if proj-core models its projection.
pub(super) fn read_projjson(text: &str) -> Option<CrsDef> {
    // Under a name that proj-wkt does not know, a parameter would count as zero.
    let text = text
        .replace("Lambert Conic Conformal", "Lambert Conformal Conic")
        .replace("Longitude of origin", "Central meridian")
        .replace("Easting at false origin", "False easting")
        .replace("Northing at false origin", "False northing");
    proj_wkt::parse_crs(&text).ok()
}

/// WKT 1 with GDAL's and ESRI's names for the Albers projection as proj-wkt knows it.
pub(super) fn respelled_wkt(text: &str) -> String {
    let known = r#"PROJECTION["Albers_Equal_Area"]"#;
    text.replace(r#"PROJECTION["Albers_Conic_Equal_Area"]"#, known)
        .replace(r#"PROJECTION["Albers"]"#, known)
}

pub(super) fn write_projjson(crs: &CrsDef) -> Result<Value, CrsError> {
    let bad = |cause: &dyn ToString| CrsError::BadDefinition(cause.to_string());
    let text = proj_wkt::to_projjson(crs).map_err(|error| bad(&error))?;
    let mut projjson: Value = serde_json::from_str(&text).map_err(|error| bad(&error))?;
    let projected = match crs {
        CrsDef::Projected(projected) => projected,
        CrsDef::Compound(_) => return Err(bad(&"give a compound CRS as PROJJSON or WKT 2")),
        _ => return Ok(projjson),
    };
    let (method, is_conic) = match projected.method() {
        ProjectionMethod::TransverseMercator { .. } => ("Transverse Mercator", false),
        ProjectionMethod::LambertAzimuthalEqualArea { .. } => {
            ("Lambert Azimuthal Equal Area", false)
        }
        ProjectionMethod::AlbersEqualArea { .. } => ("Albers Equal Area", true),
        ProjectionMethod::LambertConformalConic { k0: 1.0, .. } => {
            ("Lambert Conic Conformal (2SP)", true)
        }
        _ => return Err(bad(&"give this projection as PROJJSON or WKT 2")),
    };
    let own = match projjson.get("source_crs") {
        Some(_) => &mut projjson["source_crs"],
        None => &mut projjson,
    };
    let conversion = &mut own["conversion"];
    conversion["method"] = serde_json::json!({"name": method});
    for parameter in conversion["parameters"]
        .as_array_mut()
        .into_iter()
        .flatten()
    {
        let name = match (parameter["name"].as_str().unwrap_or_default(), is_conic) {
            ("latitude_of_origin", false) => "Latitude of natural origin",
            ("latitude_of_origin", true) => "Latitude of false origin",
            ("central_meridian", false) => "Longitude of natural origin",
            ("central_meridian", true) => "Longitude of false origin",
            ("false_easting", false) => "False easting",
            ("false_easting", true) => "Easting at false origin",
            ("false_northing", false) => "False northing",
            ("false_northing", true) => "Northing at false origin",
            ("scale_factor", _) => "Scale factor at natural origin",
            ("standard_parallel_1", _) => "Latitude of 1st standard parallel",
            ("standard_parallel_2", _) => "Latitude of 2nd standard parallel",
            (other, _) => return Err(bad(&format!("unknown parameter `{other}`"))),
        };
        parameter["name"] = name.into();
    }
    // The registry numbers a datum 2000 above the geographic CRS on it, with exceptions.
    let datum = crs.datum().epsg();
    let base = (datum.checked_sub(2000))
        .filter(|&base| proj_core::lookup_datum_code_for_crs(base) == Some(datum));
    if let Some(base) = base.and_then(registry::projjson) {
        own["base_crs"] = base;
    }
    Ok(projjson)
}
