//! The ways to spell an authority's code.

use serde_json::Value;

/// The EPSG code in `4326`, `EPSG:4326`, `srid:4326`, `OGC:CRS84`, or an OGC URN or URL.
pub(super) fn epsg_from_text(text: &str) -> Option<u32> {
    if let Ok(code) = text.parse() {
        return Some(code);
    }
    // A comma joins the parts of a compound CRS, and is in every WKT and PROJJSON.
    if text.contains(',') {
        return None;
    }
    let mut parts = text.split([':', '/']);
    let code = parts.next_back()?;
    let authority = match parts.clone().position(|p| p.eq_ignore_ascii_case("crs")) {
        Some(at) if at > 0 => parts.nth(at + 1)?,
        _ => parts.next().unwrap_or("OGC"),
    };
    epsg_from_id(authority, code)
}

/// The EPSG code that a PROJJSON object gives as its own.
pub(super) fn epsg_from_projjson(projjson: &Value) -> Option<u32> {
    ids(projjson).find_map(|(authority, code)| epsg_from_id(authority, &code))
}

/// The (authority, code) pairs of a PROJJSON object.
pub(super) fn ids(projjson: &Value) -> impl Iterator<Item = (&str, String)> {
    let more = projjson["ids"].as_array().into_iter().flatten();
    projjson.get("id").into_iter().chain(more).filter_map(|id| {
        let code = match &id["code"] {
            Value::String(code) => code.clone(),
            Value::Number(code) => code.to_string(),
            _ => return None,
        };
        Some((id["authority"].as_str()?, code))
    })
}

fn epsg_from_id(authority: &str, code: &str) -> Option<u32> {
    const OGC_TWINS: [(&str, u32); 4] = [
        ("CRS84", 4326),
        ("CRS84h", 4979),
        ("CRS83", 4269),
        ("CRS27", 4267),
    ];
    if authority.eq_ignore_ascii_case("EPSG") || authority.eq_ignore_ascii_case("srid") {
        code.trim().parse().ok()
    } else if authority.eq_ignore_ascii_case("OGC") {
        let twin = OGC_TWINS.iter().find(|t| t.0.eq_ignore_ascii_case(code));
        twin.map(|t| t.1)
    } else {
        None
    }
}
