//! CRSs given by a whole definition, and the search for their twins in the EPSG registry.

use std::collections::HashMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use proj_core::{AxisOrder, CrsDef, Datum, DatumToWgs84, ProjectedCrsDef, ProjectionMethod};
use serde_json::Value;

use super::{Crs, CrsError, Repr, code, dialect, registry};

const REGISTRY_CODES: RangeInclusive<u32> = 2000..=32767;
const MAX_DEFINITION_BYTES: usize = 64 * 1024;
const MAX_WKT_DEPTH: i32 = 32;
const MAX_REMEMBERED: usize = 64;

/// A CRS that the EPSG registry lacks.
pub(super) struct Definition {
    pub projjson: Value,
    /// Absent for the projections that proj-core does not model.
    pub meaning: Option<CrsDef>,
}

impl Definition {
    pub fn means_the_same(&self, other: &Self) -> bool {
        self.projjson == other.projjson
            || code::ids(&self.projjson).any(|a| code::ids(&other.projjson).any(|b| a == b))
            || matches!((&self.meaning, &other.meaning),
                (Some(a), Some(b)) if equivalent(a, b) || equivalent_without_datums(a, b))
    }
}

/// Two files that give only an ellipsoid, and the same one, are meant to go together.
fn equivalent_without_datums(a: &CrsDef, b: &CrsDef) -> bool {
    let known = |crs: &CrsDef| {
        let datum = crs.datum();
        let is_unknown = datum.epsg() == 0 && !datum.has_known_wgs84_transform();
        let stand_in = Datum::new(datum.ellipsoid(), DatumToWgs84::Identity).ok();
        Some(crs.clone().with_datum(stand_in.filter(|_| is_unknown)?))
    };
    known(a)
        .zip(known(b))
        .is_some_and(|(a, b)| equivalent(&a, &b))
}

impl fmt::Display for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((authority, code)) = code::ids(&self.projjson).next() {
            return write!(f, "{authority}:{code}");
        }
        let own = self.projjson.get("source_crs").unwrap_or(&self.projjson);
        let name = own["name"].as_str().unwrap_or("unknown");
        match own["conversion"]["method"]["name"].as_str() {
            Some(method) => write!(f, "custom CRS \"{name}\" ({method})"),
            None => write!(f, "custom CRS \"{name}\""),
        }
    }
}

/// Whether two codes differ only in name or axis order, as 25832 and 3044 do.
pub(super) fn are_twins(a: u32, b: u32) -> bool {
    let both = proj_core::lookup_epsg(a).zip(proj_core::lookup_epsg(b));
    both.is_some_and(|(a, b)| equivalent(&a, &b))
}

/// proj-core takes any two datums that lie within a metre or so of WGS 84 for the same one.
fn equivalent(a: &CrsDef, b: &CrsDef) -> bool {
    let (datum_a, datum_b) = (a.datum().epsg(), b.datum().epsg());
    (datum_a == datum_b || datum_a == 0 || datum_b == 0)
        && (a.semantically_equivalent(b) || differ_only_by_rounding(a, b))
}

/// proj-core compares parameters to 1e-12, which is finer than its own registry gives them.
fn differ_only_by_rounding(a: &CrsDef, b: &CrsDef) -> bool {
    let (CrsDef::Projected(a), CrsDef::Projected(b)) = (a, b) else {
        return false;
    };
    let close = |a: f64, b: f64| (a - b).abs() <= 1e-9 * a.abs().max(1.0);
    // `Debug` is the only view of the parameters that covers every method.
    let words = |crs: &ProjectedCrsDef| format!("{:?}", with_sorted_parallels(crs.method()));
    let same_word = |(a, b): (&str, &str)| match (a.parse(), b.parse()) {
        (Ok(a), Ok(b)) => close(a, b),
        _ => a == b,
    };
    a.datum().same_datum(b.datum())
        && close(a.linear_unit_to_meter(), b.linear_unit_to_meter())
        && (words(a).split([' ', ',']).zip(words(b).split([' ', ',']))).all(same_word)
}

/// ESRI gives a cone's standard parallels from south to north, and EPSG in either order.
fn with_sorted_parallels(mut method: ProjectionMethod) -> ProjectionMethod {
    if let ProjectionMethod::LambertConformalConic { lat1, lat2, .. }
    | ProjectionMethod::AlbersEqualArea { lat1, lat2, .. } = &mut method
        && lat1 > lat2
    {
        std::mem::swap(lat1, lat2);
    }
    method
}

pub(super) fn from_projjson(projjson: &Value) -> Result<Crs, CrsError> {
    if !projjson["type"]
        .as_str()
        .is_some_and(|t| t.ends_with("CRS"))
    {
        let cause = "it is JSON, but not the PROJJSON of a CRS";
        return Err(CrsError::BadDefinition(cause.into()));
    }
    remembered(&projjson.to_string(), |text| {
        let meaning = dialect::read_projjson(text).map(|m| m.with_axis_order(AxisOrder::EastNorth));
        let twin = meaning.as_ref().and_then(registry_twin);
        let projjson = projjson.clone();
        Ok(twin.unwrap_or_else(|| Crs(Repr::Custom(Arc::new(Definition { projjson, meaning })))))
    })
}

/// Reads WKT or a PROJ string.
pub(super) fn from_text(text: &str) -> Result<Crs, CrsError> {
    remembered(text, |text| {
        if wkt_depth(text) > MAX_WKT_DEPTH {
            let cause = format!("it nests deeper than {MAX_WKT_DEPTH} levels");
            return Err(CrsError::BadDefinition(cause));
        }
        if let Ok(wkt2) = epsg_utils::parse_wkt2(text) {
            return Crs::from_json(&registry::complete(wkt2.to_projjson()));
        }
        let meaning = match proj_wkt::parse_crs(&dialect::respelled_wkt(text)) {
            Ok(meaning) => meaning,
            Err(e) if text.contains(['[', '=']) => {
                return Err(CrsError::BadDefinition(e.to_string()));
            }
            Err(_) => return Err(CrsError::UnknownCode(text.chars().take(80).collect())),
        };
        if let Ok(crs) = Crs::from_epsg(meaning.epsg()) {
            return Ok(crs);
        }
        match registry_twin(&meaning.clone().with_axis_order(AxisOrder::EastNorth)) {
            Some(twin) => Ok(twin),
            None => Crs::from_json(&dialect::write_projjson(&meaning)?),
        }
    })
}

fn wkt_depth(text: &str) -> i32 {
    let depths = text.bytes().scan(0, |depth, byte| {
        *depth += i32::from(matches!(byte, b'[' | b'(')) - i32::from(matches!(byte, b']' | b')'));
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// Of several twins, the one that itself puts easting first.
fn registry_twin(meaning: &CrsDef) -> Option<Crs> {
    let code = REGISTRY_CODES
        .filter(|&c| proj_core::lookup_epsg(c).is_some_and(|d| equivalent(&d, meaning)))
        .min_by_key(|&c| proj_core::lookup_authority_axis_order(c) != Some(AxisOrder::EastNorth))?;
    Crs::from_epsg(code).ok()
}

/// Searching the registry takes milliseconds, and planning reads a column's CRS many times.
fn remembered(text: &str, read: impl Fn(&str) -> Result<Crs, CrsError>) -> Result<Crs, CrsError> {
    static KNOWN: LazyLock<Mutex<HashMap<String, Crs>>> = LazyLock::new(Mutex::default);
    let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);

    if text.len() > MAX_DEFINITION_BYTES {
        let cause = format!("it is longer than {MAX_DEFINITION_BYTES} bytes");
        return Err(CrsError::BadDefinition(cause));
    }
    if let Some(crs) = known().get(text) {
        return Ok(crs.clone());
    }
    let crs = read(text)?;
    let mut known = known();
    if known.len() >= MAX_REMEMBERED {
        known.clear();
    }
    known.insert(text.to_owned(), crs.clone());
    Ok(crs)
}
