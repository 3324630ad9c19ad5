//! A CRS as GeoTIFF's keys: by its EPSG code, or spelled out.

pub(super) mod esri;
mod read;
mod write;

use geotiff_core::geokeys::{GeoKeyDirectory, GeoKeyValue};
use tiff_reader::{Ifd, Tag, TagValue};

use super::{KEY_DIRECTORY, KEY_DOUBLES, KEY_TEXTS};
use crate::{Error, Result};

const MODEL: u16 = 1024;
const RASTER_TYPE: u16 = 1025;
const CITATION: u16 = 1026;
const GEOGRAPHIC_CRS: u16 = 2048;
const DATUM: u16 = 2050;
const MERIDIAN: u16 = 2051;
const ANGULAR_UNIT: u16 = 2054;
const ELLIPSOID: u16 = 2056;
const RADIUS: u16 = 2057;
const POLAR_RADIUS: u16 = 2058;
const INVERSE_FLATTENING: u16 = 2059;
const MERIDIAN_LONGITUDE: u16 = 2061;
const TO_WGS84: u16 = 2062;
const PROJECTED_CRS: u16 = 3072;
const PROJECTED_CITATION: u16 = 3073;
const PROJECTION: u16 = 3074;
const METHOD: u16 = 3075;
const LINEAR_UNIT: u16 = 3076;
const LINEAR_UNIT_SIZE: u16 = 3077;
const VERTICAL_CRS: u16 = 4096;

const PROJECTED: u16 = 1;
const GEOGRAPHIC: u16 = 2;
/// In place of a code.
const SPELLED_OUT: u16 = 32767;
const DEGREE: u16 = 9102;
/// By their codes: the metre, the foot, and the US survey foot.
const LINEAR_UNITS: [(u16, f64); 3] = [(9001, 1.0), (9002, 0.3048), (9003, 1200.0 / 3937.0)];

/// The parameters of a shift to WGS 84 in PROJJSON, with the metres, radians or share in each unit.
const SHIFT: [(&str, f64); 7] = {
    let second = std::f64::consts::PI / 648_000.0;
    [
        ("X-axis translation", 1.0),
        ("Y-axis translation", 1.0),
        ("Z-axis translation", 1.0),
        ("X-axis rotation", second),
        ("Y-axis rotation", second),
        ("Z-axis rotation", second),
        ("Scale difference", 1e-6),
    ]
};

pub(super) struct Keys(GeoKeyDirectory);

impl Keys {
    pub fn of_image(ifd: &Ifd) -> Self {
        let value = |code| ifd.tag(code).map(|tag| &tag.value);
        let directory = value(KEY_DIRECTORY).and_then(TagValue::as_u16_slice);
        let doubles = value(KEY_DOUBLES)
            .and_then(TagValue::as_f64_vec)
            .unwrap_or_default();
        let texts = value(KEY_TEXTS)
            .and_then(TagValue::as_str)
            .unwrap_or_default();
        let keys = directory.and_then(|keys| GeoKeyDirectory::parse(keys, &doubles, texts));
        Self(keys.unwrap_or_default())
    }

    pub fn to_tags(&self) -> Result<Vec<Tag>> {
        let (directory, doubles, texts) = self.0.serialize().map_err(Error::invalid)?;
        let doubles =
            (!doubles.is_empty()).then(|| Tag::new(KEY_DOUBLES, TagValue::Double(doubles)));
        let directory = Tag::new(KEY_DIRECTORY, TagValue::Short(directory));
        let texts = (!texts.is_empty()).then(|| Tag::new(KEY_TEXTS, TagValue::Ascii(texts)));
        Ok([directory]
            .into_iter()
            .chain(doubles)
            .chain(texts)
            .collect())
    }

    /// Whether the transform gives the centres of pixels, and not their corners.
    pub fn places_centres(&self) -> bool {
        self.0.get_short(RASTER_TYPE) == Some(2)
    }

    pub fn has_heights(&self) -> bool {
        self.0.get(VERTICAL_CRS).is_some()
    }

    fn code(&self, key: u16) -> Option<u16> {
        self.0
            .get_short(key)
            .filter(|code| (1..SPELLED_OUT).contains(code))
    }

    fn number(&self, key: u16) -> Option<f64> {
        self.0
            .get_double(key)?
            .first()
            .copied()
            .filter(|number| number.is_finite())
    }

    fn set_code(&mut self, key: u16, code: u16) {
        self.0.set(key, GeoKeyValue::Short(code));
    }

    fn set_number(&mut self, key: u16, number: f64) {
        self.0.set(key, GeoKeyValue::Double(vec![number]));
    }
}
