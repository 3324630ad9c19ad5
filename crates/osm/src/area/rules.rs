//! Whether a closed way is an area or a line, by the OpenStreetMap wiki's list of polygon features:
//! <https://wiki.openstreetmap.org/wiki/Overpass_turbo/Polygon_Features>

pub(crate) fn is_area<'a>(tags: impl Iterator<Item = (&'a str, &'a str)>) -> bool {
    let mut is_area = false;
    for (key, value) in tags {
        match (key, value) {
            ("area", _) => return value != "no",
            (_, "no") => {}
            _ => is_area = is_area || makes_area(key, value),
        }
    }
    is_area
}

fn makes_area(key: &str, value: &str) -> bool {
    let is_any = |values: &[&str]| values.contains(&value);
    match key {
        "amenity" | "area:highway" | "boundary" | "building" | "building:part" | "craft"
        | "golf" | "historic" | "indoor" | "landuse" | "leisure" | "military" | "office"
        | "place" | "public_transport" | "ruins" | "shop" | "tourism" => true,
        "aeroway" => value != "taxiway",
        "man_made" => !is_any(&["cutline", "embankment", "pipeline"]),
        "natural" => !is_any(&["arete", "cliff", "coastline", "ridge", "tree_row"]),
        "barrier" => is_any(&[
            "city_wall",
            "ditch",
            "hedge",
            "retaining_wall",
            "spikes",
            "wall",
        ]),
        "highway" => is_any(&["elevator", "escape", "rest_area", "services"]),
        "power" => is_any(&["generator", "plant", "substation", "transformer"]),
        "railway" => is_any(&["platform", "roundhouse", "station", "turntable"]),
        "waterway" => is_any(&["boatyard", "dam", "dock", "riverbank"]),
        _ => false,
    }
}
