//! The shapes of recent constant arguments, so that their indexes outlast a batch.
//!
//! DataFusion gives a function no state of its own for a call, and a subquery's value is known only
//! at run time, so the shapes are found again by their bytes.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use quadlake_geometry::{Shape, WkbError};

/// Below this many bytes, a shape is read faster than it is looked up, and builds no index.
const SMALL: usize = 256;
const MAX_ENTRIES: usize = 64;
/// Of WKB. The latest entry is kept whatever its size.
const MAX_BYTES: usize = 32 << 20;

type Entry = (Box<[u8]>, Arc<Shape>);

/// The most recently used comes first.
static RECENT: Mutex<VecDeque<Entry>> = Mutex::new(VecDeque::new());

pub(super) fn shape(wkb: &[u8]) -> Result<Arc<Shape>, WkbError> {
    if wkb.len() < SMALL {
        return Shape::from_wkb(wkb).map(Arc::new);
    }
    let mut recent = RECENT.lock();
    let position = recent.iter().position(|(bytes, _)| **bytes == *wkb);
    let entry = match position.and_then(|position| recent.remove(position)) {
        Some(entry) => entry,
        None => (wkb.into(), Arc::new(Shape::from_wkb(wkb)?)),
    };
    let shape = Arc::clone(&entry.1);
    let mut total = wkb.len();
    recent.truncate(MAX_ENTRIES - 1);
    recent.retain(|(bytes, _)| {
        total += bytes.len();
        total <= MAX_BYTES
    });
    recent.push_front(entry);
    Ok(shape)
}

#[cfg(test)]
mod tests {
    use quadlake_geometry::Coord;
    use quadlake_geometry::wkb::{Dimensions, Writer};

    use super::*;

    fn line(y: f64) -> Vec<u8> {
        let mut wkb = Vec::new();
        let vertices = (0..100).map(|x| Coord { x: x.into(), y });
        Writer::new(&mut wkb, Dimensions::Xy).line_string(vertices);
        wkb
    }

    #[test]
    fn equal_bytes_share_a_shape() {
        let (first, other) = (shape(&line(1.0)).unwrap(), shape(&line(2.0)).unwrap());
        assert!(Arc::ptr_eq(&first, &shape(&line(1.0)).unwrap()));
        assert_eq!(other.bbox().ymin, 2.0);
    }
}
