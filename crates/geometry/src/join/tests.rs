//! The join's loops against a test of every pair.

use arrow::array::BinaryViewArray;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::{Predicate, Shape, wkt};

const EXTENT: i32 = 24;

struct Column {
    wkb: BinaryViewArray,
    shapes: Vec<Option<Shape>>,
}

impl Column {
    fn new(texts: impl Iterator<Item = Option<String>>) -> Self {
        let to_wkb = |text: String| {
            let mut bytes = Vec::new();
            wkt::parse(&text, &mut bytes).unwrap();
            bytes
        };
        let wkb: BinaryViewArray = texts.map(|text| text.map(to_wkb)).collect();
        let shapes = wkb
            .iter()
            .map(|bytes| bytes.map(|bytes| Shape::from_wkb(bytes).unwrap()))
            .collect();
        Self { wkb, shapes }
    }

    fn geometries(&self, reach: Option<Vec<f64>>) -> Geometries {
        Geometries::new(self.wkb.clone(), reach).unwrap()
    }

    fn rows(&self) -> impl Iterator<Item = (u32, &Shape)> {
        (0..)
            .zip(&self.shapes)
            .filter_map(|(row, shape)| Some((row, shape.as_ref()?)))
    }
}

/// Indexed and probing columns: mixed shapes, then few against many points, so that runs fall
/// inside polygons, then many against few, so that runs are split.
fn cases(rng: &mut StdRng) -> Vec<(Column, Column)> {
    let mut column = |rows, points: bool| {
        let text = |_| match points {
            true => Some(quadlake_samples::point(rng, EXTENT)),
            false => quadlake_samples::geometry(rng, EXTENT),
        };
        Column::new((0..rows).map(text))
    };
    vec![
        (column(150, false), column(200, false)),
        (column(60, false), column(1500, true)),
        (column(1500, true), column(40, false)),
        (column(600, true), column(100, true)),
        (column(0, false), column(3, false)),
    ]
}

fn found(mut matches: Matches) -> Vec<(u32, u32)> {
    let mut all = Vec::new();
    while let Some(pairs) = matches.next_pairs(50).unwrap() {
        all.extend(pairs.indexed.into_iter().zip(pairs.probes));
    }
    all.sort_unstable();
    all
}

fn expected(
    a: &Column,
    b: &Column,
    test: impl Fn((u32, &Shape), (u32, &Shape)) -> bool,
) -> Vec<(u32, u32)> {
    let pairs = a
        .rows()
        .flat_map(|left| b.rows().map(move |right| (left, right)));
    pairs
        .filter(|&(left, right)| test(left, right))
        .map(|(left, right)| (left.0, right.0))
        .collect()
}

#[test]
fn predicates_match_what_a_test_of_every_pair_does() {
    use Predicate::*;
    for (a, b) in cases(&mut StdRng::seed_from_u64(1)) {
        let index = ShapeIndex::new(a.geometries(None).with_empties_meeting());
        let probes = Probes::new(b.geometries(None).with_empties_meeting());
        for predicate in [
            Intersects, Contains, Within, Covers, CoveredBy, Touches, Crosses, Overlaps, Equals,
        ] {
            assert_eq!(
                found(Matches::new(
                    &index,
                    &probes,
                    Test::Predicate(predicate),
                    None
                )),
                expected(&a, &b, |left, right| predicate.test(left.1, right.1)),
                "{predicate:?}"
            );
        }
    }
}

#[test]
fn distances_add_the_reach_of_both_rows() {
    let rng = &mut StdRng::seed_from_u64(2);
    for (a, b) in cases(rng) {
        let mut reach = |column: &Column| -> Vec<f64> {
            let choices = [0.0, 0.5, 1.0, 2.0_f64.sqrt(), 3.0, -1.0, f64::NAN];
            column
                .shapes
                .iter()
                .map(|_| choices[rng.random_range(0..choices.len())])
                .collect()
        };
        let (a_reach, b_reach) = (reach(&a), reach(&b));
        let index = ShapeIndex::new(a.geometries(Some(a_reach.clone())));
        let probes = Probes::new(b.geometries(Some(b_reach.clone())));
        let near = expected(&a, &b, |(i, left), (j, right)| {
            left.distance(right)
                .is_some_and(|distance| distance <= a_reach[i as usize] + b_reach[j as usize])
        });
        assert_eq!(
            found(Matches::new(&index, &probes, Test::WithinReach, None)),
            near
        );
    }
}

#[test]
fn neighbours_are_the_first_of_all_rows_sorted_by_distance() {
    for (a, b) in cases(&mut StdRng::seed_from_u64(3)) {
        let (index, probes) = (
            ShapeIndex::new(a.geometries(None)),
            Probes::new(b.geometries(None)),
        );
        for k in [0, 1, 4, 70] {
            let by_row = Box::new(|a: u32, b: u32| a.cmp(&b));
            let mut search = Neighbours::new(&index, &probes, k, Planar::new(&index), by_row);
            let mut found = vec![Vec::new(); b.shapes.len()];
            while let Some(pairs) = search.next_pairs(500).unwrap() {
                for (pair, &probe) in pairs.probes.iter().enumerate() {
                    found[probe as usize].push((pairs.distances[pair], pairs.indexed[pair]));
                }
            }
            for (probe, shape) in b.shapes.iter().enumerate() {
                let distances = a
                    .rows()
                    .filter_map(|(row, other)| Some((shape.as_ref()?.distance(other)?, row)));
                let mut nearest: Vec<_> = distances.collect();
                nearest.sort_by(|a, b| a.0.total_cmp(&b.0));
                nearest.truncate(k);
                assert_eq!(found[probe], nearest, "probe {probe}, k {k}");
            }
        }
    }
}
