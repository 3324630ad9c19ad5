//! Boxes and the R-tree.

use quadlake_geometry::{Bbox, Coord, RTree};
use rand::prelude::*;

fn random_box(rng: &mut StdRng) -> Bbox {
    let [x, y, width, height] = [40, 40, 4, 4].map(|limit| f64::from(rng.random_range(0..limit)));
    match rng.random_range(0..40) {
        0 => Bbox::EMPTY,
        1 => Bbox::PLANE,
        _ => Bbox::new(x, y, x + width, y + height),
    }
}

#[test]
fn searches_equal_a_scan() {
    let mut rng = StdRng::seed_from_u64(0);
    let counts = [0, 1, 7, 8, 9, 64, 65, 513, 3000];
    let mut inputs =
        Vec::from(counts.map(|count| (0..count).map(|_| random_box(&mut rng)).collect()));
    // Compact runs, as a sorted table gives them.
    let row_by_row = (0..1603).map(|at| Bbox::point(f64::from(at % 40), f64::from(at / 40)));
    inputs.push(row_by_row.chain([Bbox::EMPTY]).collect::<Vec<_>>());
    for boxes in inputs {
        let tree = RTree::new(&boxes);
        assert_eq!(
            tree.bbox(),
            boxes.iter().fold(Bbox::EMPTY, |all, bbox| all.union(bbox))
        );
        for _ in 0..50 {
            let window = random_box(&mut rng);
            let items = (0..)
                .zip(&boxes)
                .filter(|(_, bbox)| !bbox.is_empty() && !window.is_empty());

            let meeting: Vec<u32> = items
                .clone()
                .filter(|(_, bbox)| bbox.intersects(&window))
                .map(|(id, _)| id)
                .collect();
            let mut found = Vec::new();
            tree.search(&window, |id| found.push(id));
            found.sort_unstable();
            assert_eq!(found, meeting);
            assert_eq!(tree.any_intersects(&window), !meeting.is_empty());

            let mut by_distance: Vec<(f64, u32)> = items
                .map(|(id, bbox)| (bbox.distance(&window), id))
                .collect();
            by_distance.sort_by(|a, b| a.0.total_cmp(&b.0));
            assert_eq!(tree.nearest(&window).collect::<Vec<_>>(), by_distance);
        }
    }
}

#[test]
fn the_empty_box_meets_nothing() {
    assert!(!Bbox::EMPTY.intersects(&Bbox::PLANE) && !Bbox::PLANE.intersects(&Bbox::EMPTY));
    assert!(!Bbox::PLANE.contains(&Bbox::EMPTY));
    assert_eq!(Bbox::EMPTY.grow(f64::INFINITY), Bbox::EMPTY);
    assert_eq!(
        Bbox::of([Coord {
            x: 1.0,
            y: f64::NAN
        }]),
        Bbox::EMPTY
    );
    assert_eq!(
        Bbox::point(0.0, 0.0).intersection(&Bbox::point(0.0, 1.0)),
        Bbox::EMPTY
    );
}

#[test]
fn single_precision_is_the_tightest_cover() {
    for value in [0.0, 1.5, 0.1, -150.000_002, 1e-60, -1e-60, 1e60, -1e60] {
        let [xmin, ymin, xmax, ymax] = Bbox::point(value, value).to_f32();
        assert_eq!((xmin, xmax), (ymin, ymax));
        assert!(
            f64::from(xmin) <= value && value < f64::from(xmin.next_up()),
            "{value}"
        );
        assert!(
            f64::from(xmax) >= value && value > f64::from(xmax.next_down()),
            "{value}"
        );
    }
}
