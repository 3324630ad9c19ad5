//! Whether one geography covers another.
//!
//! Cut where they meet, each piece of an arc is wholly inside or outside, and so is each of its
//! sides. One point of it, and one just beside it on each side, then tell all.

use super::arcs::{Arc, Arcs, TOUCHING};
use super::vector::Vector;

/// How far beside an arc is still next to it, on the unit sphere: 6 micrometres on the Earth.
const BESIDE: f64 = 100.0 * TOUCHING;

/// False if either is empty.
pub(crate) fn covers(outer: &Arcs, inner: &Arcs) -> bool {
    let is_covered = |arc: &Arc| {
        arc.ends.into_iter().all(|end| outer.has(end))
            && middles(arc, &[outer]).all(|middle| outer.has(middle))
    };
    // Where the inner area lies beside a ring of either, the outer must too.
    let has_sides_covered = |arc: &Arc| {
        let aside = arc.ends[0].normal(arc.ends[1]).unit() * BESIDE;
        let middles = middles(arc, &[outer, inner]);
        let mut sides = middles.flat_map(|middle| [middle + aside, middle - aside]);
        sides.all(|side| !inner.encloses(side) || outer.has(side))
    };
    let mut rings = inner.rings().chain(outer.rings());
    !inner.arcs().is_empty()
        && inner.arcs().iter().all(is_covered)
        && (inner.rings().next().is_none() || rings.all(has_sides_covered))
}

/// The middle of each piece of an arc, between the places where others meet it.
fn middles(arc: &Arc, others: &[&Arcs]) -> impl Iterator<Item = Vector> + use<> {
    let [start, end] = arc.ends;
    let (centre, normal) = ((start + end).unit(), start.normal(end));
    let mut cuts = vec![start, end];
    for others in others.iter().filter(|_| start != end) {
        others.near(centre, (start - centre).length(), &mut |other| {
            for point in other.ends.into_iter().chain(other.crossing(normal)) {
                let foot = arc.nearest_to(point);
                cuts.extend(((foot - point).length() <= TOUCHING).then_some(foot));
            }
        });
    }
    cuts.sort_by(|a, b| (*a - start).length().total_cmp(&(*b - start).length()));
    cuts.dedup_by(|a, b| (*a - *b).length() <= TOUCHING);
    (1..cuts.len()).map(move |at| (cuts[at - 1] + cuts[at]).unit())
}
