//! Giving Z back to what was computed in the plane.

use foldhash::HashMap;
use quadlake_geometry::wkb::{Dimensions, Position, Wkb, map_vertices};

use super::overlay::bits;
use super::parts::rounding_in;
use super::paths::between;
use super::segments::Segments;
use crate::framework::Outcome;

/// Rewrites the geometry at `out[start..]` with Z, if any of its sources has one. A vertex keeps
/// its own, and a new one takes the mean of the sources' edges that are nearest to it.
pub(crate) fn restore(sources: &[Wkb<'_>], out: &mut Vec<u8>, start: usize) -> Outcome<()> {
    let with_z = || sources.iter().filter(|source| source.dimensions().has_z());
    if with_z().next().is_none() {
        return Ok(());
    }
    let indexes: Vec<_> = with_z().map(with_heights).collect();
    let vertices = (indexes.iter()).flat_map(|(index, heights)| index.vertices.iter().zip(heights));
    let known: HashMap<_, _> = vertices
        .rev()
        .map(|(vertex, z)| (bits(*vertex), *z))
        .collect();
    let rounding = with_z()
        .map(|source| rounding_in(&source.bbox()))
        .filter(|r| r.is_finite())
        .fold(0.0, f64::max);
    let interpolate = |vertex: Position| {
        let nearest = indexes.iter().filter_map(|(index, heights)| {
            let foot = index.nearest(vertex.xy(), f64::INFINITY)?;
            let [start, end] = [0, 1].map(|step| Position {
                z: heights[foot.start + step],
                ..vertex
            });
            Some((between(start, end, foot.fraction).z, foot.squared.sqrt()))
        });
        let nearest: Vec<_> = nearest.collect();
        let least = nearest
            .iter()
            .map(|(_, distance)| *distance)
            .fold(f64::INFINITY, f64::min);
        let close = nearest
            .iter()
            .filter(|(_, distance)| *distance <= least + rounding);
        close.clone().map(|(z, _)| z).sum::<f64>() / close.count() as f64
    };
    let flat = out.split_off(start);
    map_vertices(&Wkb::parse(&flat)?, Dimensions::Xyz, out, &mut |vertex| {
        let z = known.get(&bits(vertex.xy())).copied();
        Position {
            z: z.unwrap_or_else(|| interpolate(vertex)),
            ..vertex
        }
    });
    Ok(())
}

/// A geometry's segments, and the Z of each of their vertices.
fn with_heights(geometry: &Wkb<'_>) -> (Segments, Vec<f64>) {
    let mut heights = Vec::new();
    geometry.for_each_sequence(|_, path| {
        let mut path: Vec<_> = path.positions().collect();
        path.dedup_by_key(|vertex| vertex.xy());
        heights.extend(path.iter().map(|vertex| vertex.z));
        heights.extend((path.len() == 1).then(|| path[0].z));
    });
    (Segments::of(geometry), heights)
}
