//! What functions need to know of a CRS.

use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use quadlake_geometry::crs::{Crs, Transform};

use crate::framework::Outcome;

const MAX_REMEMBERED: usize = 64;
const WGS84_SEMI_MAJOR_AXIS: f64 = 6_378_137.0;

type Remembered = HashMap<[String; 2], Arc<Transform>>;
static REMEMBERED: LazyLock<Mutex<Remembered>> = LazyLock::new(Mutex::default);

/// Refuses a known CRS that is not longitude and latitude on the spheroid of WGS 84.
pub(crate) fn check_degrees(crs: Option<&Crs>) -> Outcome<()> {
    let fits = |crs: &Crs| {
        let model = crs.model().and_then(|model| model.horizontal_crs());
        model.is_some_and(|model| {
            model.is_geographic()
                && model.datum().ellipsoid().semi_major_axis() == WGS84_SEMI_MAJOR_AXIS
        })
    };
    match crs {
        Some(crs) if !crs.is_wgs84() && !fits(crs) => Err(format!(
            "it needs longitudes and latitudes, but the CRS is {crs}; \
             use ST_Transform to 4326 first"
        )
        .into()),
        _ => Ok(()),
    }
}

/// The transform between the CRSs that two texts name. Making one takes milliseconds, so recent
/// ones are remembered.
pub(crate) fn transform_between(from: &str, to: &str) -> Outcome<Arc<Transform>> {
    let key = [from, to].map(str::to_owned);
    if let Some(known) = REMEMBERED.lock().get(&key) {
        return Ok(Arc::clone(known));
    }
    let transform = Arc::new(Transform::new(&Crs::parse(from)?, &Crs::parse(to)?)?);
    let mut remembered = REMEMBERED.lock();
    if remembered.len() == MAX_REMEMBERED {
        remembered.clear();
    }
    remembered.insert(key, Arc::clone(&transform));
    Ok(transform)
}
