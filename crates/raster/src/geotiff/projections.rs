//! The projections that GeoTIFF can spell out, and their names in PROJJSON.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quantity {
    Angle,
    Length,
    Scale,
}

pub(super) struct Parameter {
    pub name: &'static str,
    pub quantity: Quantity,
    /// The keys that writers put it in. The first is the right one.
    pub keys: &'static [u16],
}

pub(super) struct Projection {
    /// Its value of the key ProjMethod.
    pub code: u16,
    pub name: &'static str,
    pub parameters: &'static [Parameter],
}

pub(super) const FIRST_PARALLEL_KEY: u16 = 3078;
pub(super) const LATITUDE_KEY: u16 = 3081;
pub(super) const SCALE_KEY: u16 = 3092;
pub(super) const MERCATOR: u16 = 7;
pub(super) const POLAR_STEREOGRAPHIC: u16 = 15;

const fn angle(name: &'static str, keys: &'static [u16]) -> Parameter {
    Parameter {
        name,
        quantity: Quantity::Angle,
        keys,
    }
}

const fn length(name: &'static str, keys: &'static [u16]) -> Parameter {
    Parameter {
        name,
        quantity: Quantity::Length,
        keys,
    }
}

const LATITUDE: Parameter = angle("Latitude of natural origin", &[LATITUDE_KEY, 3085, 3089]);
const LONGITUDE: Parameter = angle("Longitude of natural origin", &[3080, 3084, 3088]);
const CENTRE_LATITUDE: Parameter = angle(LATITUDE.name, &[3089, LATITUDE_KEY, 3085]);
const CENTRE_LONGITUDE: Parameter = angle(LONGITUDE.name, &[3088, 3080, 3084]);
const POLE_LONGITUDE: Parameter = angle(LONGITUDE.name, &[3095, 3080, 3084, 3088]);
const FIRST_PARALLEL: Parameter = angle("Latitude of 1st standard parallel", &[FIRST_PARALLEL_KEY]);
const SECOND_PARALLEL: Parameter = angle("Latitude of 2nd standard parallel", &[3079]);
const EASTING: Parameter = length("False easting", &[3082, 3086, 3090]);
const NORTHING: Parameter = length("False northing", &[3083, 3087, 3091]);
const SCALE: Parameter = Parameter {
    name: "Scale factor at natural origin",
    quantity: Quantity::Scale,
    keys: &[SCALE_KEY, 3093],
};

const SCALED: &[Parameter] = &[LATITUDE, LONGITUDE, SCALE, EASTING, NORTHING];
const UNSCALED: &[Parameter] = &[LATITUDE, LONGITUDE, EASTING, NORTHING];
const AZIMUTHAL: &[Parameter] = &[CENTRE_LATITUDE, CENTRE_LONGITUDE, EASTING, NORTHING];
const CYLINDRICAL: &[Parameter] = &[FIRST_PARALLEL, LONGITUDE, EASTING, NORTHING];
const WORLD: &[Parameter] = &[CENTRE_LONGITUDE, EASTING, NORTHING];
const LAMBERT: &[Parameter] = &[
    angle("Latitude of false origin", &[3085, LATITUDE_KEY, 3089]),
    angle("Longitude of false origin", &[3084, 3080, 3088]),
    FIRST_PARALLEL,
    SECOND_PARALLEL,
    length("Easting at false origin", &[3086, 3082, 3090]),
    length("Northing at false origin", &[3087, 3083, 3091]),
];
const ALBERS: &[Parameter] = &[
    angle(LAMBERT[0].name, LATITUDE.keys),
    angle(LAMBERT[1].name, LONGITUDE.keys),
    FIRST_PARALLEL,
    SECOND_PARALLEL,
    length(LAMBERT[4].name, EASTING.keys),
    length(LAMBERT[5].name, NORTHING.keys),
];
const POLAR_A: &[Parameter] = &[LATITUDE, POLE_LONGITUDE, SCALE, EASTING, NORTHING];
const POLAR_B: &[Parameter] = &[
    angle("Latitude of standard parallel", LATITUDE.keys),
    angle("Longitude of origin", POLE_LONGITUDE.keys),
    EASTING,
    NORTHING,
];

const fn projection(code: u16, name: &'static str, parameters: &'static [Parameter]) -> Projection {
    Projection {
        code,
        name,
        parameters,
    }
}

/// Of two with one code, variant A comes first.
pub(super) static ALL: [Projection; 18] = [
    projection(1, "Transverse Mercator", SCALED),
    projection(MERCATOR, "Mercator (variant A)", SCALED),
    projection(MERCATOR, "Mercator (variant B)", CYLINDRICAL),
    projection(8, "Lambert Conic Conformal (2SP)", LAMBERT),
    projection(9, "Lambert Conic Conformal (1SP)", SCALED),
    projection(10, "Lambert Azimuthal Equal Area", AZIMUTHAL),
    projection(11, "Albers Equal Area", ALBERS),
    projection(12, "Azimuthal Equidistant", AZIMUTHAL),
    projection(
        POLAR_STEREOGRAPHIC,
        "Polar Stereographic (variant A)",
        POLAR_A,
    ),
    projection(
        POLAR_STEREOGRAPHIC,
        "Polar Stereographic (variant B)",
        POLAR_B,
    ),
    projection(16, "Oblique Stereographic", SCALED),
    projection(
        17,
        "Equidistant Cylindrical",
        &[
            FIRST_PARALLEL,
            CENTRE_LATITUDE,
            CENTRE_LONGITUDE,
            EASTING,
            NORTHING,
        ],
    ),
    projection(18, "Cassini-Soldner", UNSCALED),
    projection(21, "Orthographic", AZIMUTHAL),
    projection(22, "American Polyconic", UNSCALED),
    projection(23, "Robinson", WORLD),
    projection(24, "Sinusoidal", WORLD),
    projection(28, "Lambert Cylindrical Equal Area", CYLINDRICAL),
];
