//! Intersections, unions and differences of any geometries.

use foldhash::HashSet;
use geo::Coord;
use quadlake_geometry::Bbox;
use quadlake_geometry::wkb::{Dimensions, Kind, Wkb};

use super::members::{dimension, plain_points, write_point, write_points};
use super::network::merged;
use super::overlay::{
    ANY, Choice, Cover, FIRST_ALONE, ONE_ALONE, Rule, bits, dissolve, lines_and_points, overlay,
    shared_by,
};
use super::parts::Parts;
use crate::framework::Outcome;

const EVERYWHERE: Bbox = Bbox::new(f64::MIN, f64::MIN, f64::MAX, f64::MAX);

pub(crate) fn intersection(a: &Wkb<'_>, b: &Wkb<'_>, out: &mut Vec<u8>) -> Outcome<()> {
    if let Some([first, second]) = plain_points(a, b) {
        write_point((first == second).then_some(first), Dimensions::Xy, out);
        return Ok(());
    }
    if let Some(empty) = [b, a].into_iter().find(|geometry| geometry.is_empty()) {
        out.extend(empty.bytes());
        return Ok(());
    }
    let (first, second) = (Parts::read_operand(a)?, Parts::read_operand(b)?);
    let (window, mut shared) = (a.bbox().intersection(&b.bbox()), Parts::default());
    if !window.is_empty() {
        if !first.polygons.is_empty() && !second.polygons.is_empty() {
            shared = shared_by(&first.polygons, &second.polygons)?;
        }
        let mut rest = lines_and_points([&first, &second], &window, Cover::min)?;
        if !rest.lines.is_empty() {
            if !shared.points.is_empty() {
                let vertices = rest.lines.iter().flat_map(|line| line.0.iter().copied());
                let covered: HashSet<_> = vertices.map(bits).collect();
                shared
                    .points
                    .retain(|&point| !covered.contains(&bits(point)));
            }
            rest.lines = merged(&rest.lines.iter().collect::<Vec<_>>(), true);
        }
        shared.append(rest);
    }
    shared.write(Kind::ALL[dimension(a).min(dimension(b))], &[*a, *b], out)
}

pub(crate) fn union(geometries: &[Wkb<'_>], out: &mut Vec<u8>) -> Outcome<()> {
    if let [a, b] = geometries
        && let Some(points) = plain_points(a, b)
    {
        write_pair(points, Some(points[0]), out);
        return Ok(());
    }
    let mut filled = geometries.iter().filter(|geometry| !geometry.is_empty());
    if let (only, None) = (filled.next(), filled.next())
        && (geometries.len() > 1 || only.is_none())
    {
        out.extend(only.or(geometries.last()).map_or(&[][..], Wkb::bytes));
        return Ok(());
    }
    // Each of two operands has its own windings, so neither needs a check.
    if let [a, b] = geometries
        && a.kind() != Kind::GeometryCollection
        && b.kind() != Kind::GeometryCollection
    {
        let all = combined(a, b, &EVERYWHERE, ANY, Cover::max)?;
        return all.write(Kind::GeometryCollection, geometries, out);
    }
    let mut all = Parts::default();
    for geometry in geometries {
        all.add_members(geometry, |_| {})?;
    }
    let rest = lines_and_points([&all, &Parts::default()], &EVERYWHERE, Cover::max)?;
    let polygons = dissolve(&all.polygons)?;
    Parts { polygons, ..rest }.write(Kind::GeometryCollection, geometries, out)
}

pub(crate) fn difference(a: &Wkb<'_>, b: &Wkb<'_>, out: &mut Vec<u8>) -> Outcome<()> {
    if let Some([own, other]) = plain_points(a, b) {
        write_point((own != other).then_some(own), Dimensions::Xy, out);
        return Ok(());
    }
    if a.is_empty() || b.is_empty() {
        out.extend(a.bytes());
        return Ok(());
    }
    let rest = combined(a, b, &a.bbox(), FIRST_ALONE, first_alone)?;
    rest.write(Kind::ALL[dimension(a)], &[*a, *b], out)
}

pub(crate) fn symmetric_difference(a: &Wkb<'_>, b: &Wkb<'_>, out: &mut Vec<u8>) -> Outcome<()> {
    if let Some(points) = plain_points(a, b) {
        write_pair(points, None, out);
        return Ok(());
    }
    if a.is_empty() || b.is_empty() {
        out.extend(if b.is_empty() { a } else { b }.bytes());
        return Ok(());
    }
    let one_alone: Choice = |a, b| first_alone(a, b).max(first_alone(b, a));
    let rest = combined(a, b, &EVERYWHERE, ONE_ALONE, one_alone)?;
    rest.write(Kind::ALL[dimension(a).max(dimension(b))], &[*a, *b], out)
}

fn first_alone(a: Cover, b: Cover) -> Cover {
    if b == Cover::Nothing {
        a
    } else {
        Cover::Nothing
    }
}

fn combined(a: &Wkb<'_>, b: &Wkb<'_>, window: &Bbox, rule: Rule, choose: Choice) -> Outcome<Parts> {
    let (first, second) = (Parts::read_operand(a)?, Parts::read_operand(b)?);
    let rest = lines_and_points([&first, &second], window, choose)?;
    let polygons = match first.polygons.is_empty() && !rule([0, 1]) {
        true => Vec::new(),
        false => overlay(&first.polygons, &second.polygons, rule)?,
    };
    Ok(Parts { polygons, ..rest })
}

/// Writes two points in the order of [`lines_and_points`].
fn write_pair([a, b]: [Coord; 2], if_equal: Option<Coord>, out: &mut Vec<u8>) {
    match a.x_y() < b.x_y() {
        _ if a == b => write_point(if_equal, Dimensions::Xy, out),
        true => write_points(&[a.into(), b.into()], Dimensions::Xy, out),
        false => write_points(&[b.into(), a.into()], Dimensions::Xy, out),
    }
}
