//! Which columns of a CSV file hold its geometry.

use quadlake_geometry::crs::Crs;

use super::header::Header;
use crate::ReadOptions;
use crate::geometries::{embedded_crs, parse_text};

const GEOMETRY_NAMES: [&str; 7] = [
    "wkt",
    "geometry",
    "geom",
    "the_geom",
    "shape",
    "wkb",
    "wkb_geometry",
];
const LONGITUDE_NAMES: [&str; 5] = ["longitude", "lon", "lng", "long", "decimallongitude"];
const LATITUDE_NAMES: [&str; 3] = ["latitude", "lat", "decimallatitude"];

/// By name.
#[derive(Default)]
pub(super) struct GeometryColumns {
    /// Of WKT or hexadecimal WKB, each with the CRS that its first value names.
    pub texts: Vec<(String, Option<Crs>)>,
    pub points: Option<[String; 2]>,
}

impl GeometryColumns {
    /// Those that the options name. Failing that, those whose first values are geometry, and
    /// failing that, a longitude and a latitude.
    pub fn of(header: &Header, options: &ReadOptions) -> Self {
        let cells = |column: usize| {
            let cells = header
                .sample
                .iter()
                .filter_map(move |record| record.get(column));
            cells
                .map(|cell| cell.trim_ascii())
                .filter(|cell| !cell.is_empty())
        };
        let parses =
            |cell| str::from_utf8(cell).is_ok_and(|t| parse_text(t, &mut Vec::new()).is_ok());
        let is_given = !options.geometry_columns.is_empty() || options.point_columns.is_some();
        let is_geometry = |(column, name): &(usize, &String)| match cells(*column).next() {
            _ if is_given => is_among(name, &options.geometry_columns),
            None => is_among(name, &GEOMETRY_NAMES[..3]),
            Some(_) if is_among(name, &GEOMETRY_NAMES) => cells(*column).any(|cell| {
                parses(cell) || cell.contains(&b'(') && is_among(name, &GEOMETRY_NAMES[..4])
            }),
            Some(_) => cells(*column).all(parses),
        };
        let texts = header.names.iter().enumerate().filter(is_geometry);
        let with_crs = |(column, name): (usize, &String)| {
            (name.clone(), cells(column).next().and_then(embedded_crs))
        };
        let texts: Vec<_> = texts.map(with_crs).collect();
        let named = |names: &[&str]| {
            header
                .names
                .iter()
                .find(|name| is_among(name, names))
                .cloned()
        };
        let found = || Some([named(&LONGITUDE_NAMES)?, named(&LATITUDE_NAMES)?]);
        let points = match is_given || !texts.is_empty() {
            true => options.point_columns.clone(),
            false => found(),
        };
        Self { texts, points }
    }

    pub fn is_ordinate(&self, name: &str) -> bool {
        self.points
            .as_ref()
            .is_some_and(|names| is_among(name, names))
    }
}

fn is_among(name: &str, names: &[impl AsRef<str>]) -> bool {
    let name = name.to_lowercase();
    names
        .iter()
        .any(|other| other.as_ref().to_lowercase() == name)
}
