//! Seeded property tests: overlays and buffers are valid and cover the right points, on shapes whose
//! edges all but coincide.

use quadlake_geometry::wkb::{Dimensions, Kind, Wkb, Writer};
use quadlake_geometry::{Coord, Location, Shape, wkt};
use rand::prelude::*;

use crate::algorithm::buffer::{Buffer, Style};
use crate::algorithm::faces::{build_area, polygonize};
use crate::algorithm::network::node;
use crate::algorithm::repair::{make_valid, reduce_precision};
use crate::algorithm::segments::Segments;
use crate::algorithm::sets::{difference, intersection, symmetric_difference, union};
use crate::algorithm::validity::{is_simple, validate};

const ROUNDS: u64 = 400;

/// A lattice whose lines are straight in decimals but not in floats.
struct Lattice {
    rng: StdRng,
    origin: Coord,
    axes: [Coord; 2],
    size: u32,
    /// How many floats a vertex may be off.
    jitter: i64,
}

impl Lattice {
    fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let origins = [(0.0, 0.0), (-0.3, -0.2), (-78.744, 63.9), (4e5, 5e6)];
        let (sin, cos) = [0.0, rng.random::<f64>()][rng.random_range(0..2usize)].sin_cos();
        Self {
            origin: origins[rng.random_range(0..origins.len())].into(),
            axes: [(cos, sin), (-sin, cos)].map(|axis| Coord::from(axis) * 0.1),
            size: rng.random_range(3..9),
            jitter: [0, 0, 1, 5][rng.random_range(0..4usize)],
            rng,
        }
    }

    fn at(&self, i: f64, j: f64) -> Coord {
        self.origin + self.axes[0] * i + self.axes[1] * j
    }

    fn vertices(&mut self, most: usize) -> Vec<Coord> {
        let count = self.rng.random_range(3..=most);
        let vertex = |_| {
            let [i, j] = [(); 2].map(|()| f64::from(self.rng.random_range(0..self.size)));
            let Coord { x, y } = self.at(i, j);
            let mut off =
                || 1.0 + self.rng.random_range(-self.jitter..=self.jitter) as f64 * f64::EPSILON;
            Coord::from((x * off(), y * off()))
        };
        (0..count).map(vertex).collect()
    }

    /// A collection of valid triangles.
    fn triangles(&mut self, most: usize) -> Vec<u8> {
        let (count, mut wkb) = (self.rng.random_range(1..=most), Vec::new());
        Writer::new(&mut wkb, Dimensions::Xy).collection(Kind::GeometryCollection, count);
        let triangles = std::iter::repeat_with(|| polygon(&self.vertices(3)));
        let valid = triangles.filter(|triangle| flaw(triangle).is_none());
        wkb.extend(valid.take(count).flatten());
        wkb
    }

    fn samples(&mut self) -> Vec<Coord> {
        let mut sample = |_| {
            let [i, j] = [(); 2].map(|()| self.rng.random_range(-2.0..f64::from(self.size) + 1.0));
            self.at(i, j)
        };
        (0..60).map(&mut sample).collect()
    }
}

fn polygon(vertices: &[Coord]) -> Vec<u8> {
    let mut wkb = Vec::new();
    let mut writer = Writer::new(&mut wkb, Dimensions::Xy);
    writer.polygon(1);
    writer.ring(vertices.iter().chain(&vertices[..1]).copied());
    wkb
}

fn line(vertices: &[Coord]) -> Vec<u8> {
    let mut wkb = Vec::new();
    Writer::new(&mut wkb, Dimensions::Xy).line_string(vertices.iter().copied());
    wkb
}

fn read(wkb: &[u8]) -> Wkb<'_> {
    Wkb::parse(wkb).unwrap()
}

fn flaw(wkb: &[u8]) -> Option<(&'static str, Coord)> {
    validate(&read(wkb), &mut Segments::default()).err()
}

fn text(wkb: &[u8]) -> String {
    let mut text = String::new();
    wkt::write(&read(wkb), &mut text);
    text
}

/// What `write` makes, which must be valid.
#[track_caller]
fn valid(seed: u64, write: impl FnOnce(&mut Vec<u8>) -> crate::framework::Outcome<()>) -> Vec<u8> {
    let mut wkb = Vec::new();
    assert_eq!(
        write(&mut wkb).err().map(|error| error.to_string()),
        None,
        "seed {seed}"
    );
    assert_eq!(flaw(&wkb), None, "seed {seed}: {}", text(&wkb));
    wkb
}

fn covers(wkb: &[u8]) -> impl Fn(Coord) -> bool + use<> {
    let shape = Shape::from_wkb(wkb).unwrap();
    move |point| shape.locate(point) != Location::Exterior
}

fn check_overlays(seed: u64) {
    let mut lattice = Lattice::new(seed);
    let inputs = [12, 36].map(|most| lattice.triangles(most));
    let [a, b] = (inputs.each_ref()).map(|all| valid(seed, |out| union(&[read(all)], out)));
    let (a, b) = (read(&a), read(&b));
    let results = [
        valid(seed, |out| union(&[a, b], out)),
        valid(seed, |out| intersection(&a, &b, out)),
        valid(seed, |out| difference(&a, &b, out)),
        valid(seed, |out| symmetric_difference(&a, &b, out)),
    ];
    // The pieces' new vertices lie within rounding of one another's edges.
    let whole = valid(seed, |out| {
        union(&[read(&results[1]), read(&results[3])], out)
    });
    valid(seed, |out| {
        difference(&read(&results[0]), &read(&whole), out)
    });
    let size = [0.25, 0.03, 1e-7][seed as usize % 3];
    valid(seed, |out| reduce_precision(&read(&results[3]), size, out));

    let (inputs, results) = (
        inputs.map(|one| covers(&one)),
        results.map(|one| covers(&one)),
    );
    let whole = covers(&whole);
    for point in lattice.samples() {
        let [a, b] = inputs.each_ref().map(|covers| covers(point));
        let found = results.each_ref().map(|covers| covers(point));
        assert_eq!(found, [a | b, a & b, a & !b, a ^ b], "seed {seed}");
        assert_eq!(whole(point), a | b, "seed {seed}");
    }
}

fn check_linework(seed: u64) {
    let vertices = Lattice::new(seed).vertices(30);
    let (ring, line) = (polygon(&vertices), line(&vertices));
    valid(seed, |out| {
        make_valid(&read(&ring), &mut Segments::default(), out)
    });
    valid(seed, |out| polygonize(&read(&line), out));
    let noded = valid(seed, |out| node(&read(&line), out));
    let is_open = |part: &Wkb<'_>| part.coords().iter().next() != part.coords().iter().next_back();
    if read(&noded).parts().all(|part| is_open(&part)) {
        assert!(
            is_simple(&read(&noded), &mut Segments::default()),
            "seed {seed}"
        );
    }
    let mut area = Vec::new();
    build_area(&read(&line), &mut area).unwrap();
    assert!(area.is_empty() || flaw(&area).is_none(), "seed {seed}");
}

fn check_buffers(seed: u64) {
    let mut lattice = Lattice::new(seed);
    let (triangles, path) = (lattice.triangles(6), line(&lattice.vertices(12)));
    let area = valid(seed, |out| union(&[read(&triangles)], out));
    let mut outline = Vec::new();
    crate::algorithm::members::boundary(&read(&area), &mut outline).unwrap();
    let distance = [0.01, 0.05, 0.1, 0.7, 3.0][seed as usize % 5];
    for style in [
        "join=mitre endcap=square",
        "join=bevel endcap=flat",
        "quad_segs=1",
    ] {
        let buffer = Buffer::new(Style::parse(style).unwrap());
        for (geometry, distance) in [(&area, distance), (&area, -distance), (&path, distance)] {
            valid(seed, |out| buffer.write(&read(geometry), distance, out));
        }
    }
    let buffer = Buffer::new(Style::parse("").unwrap());
    let samples = lattice.samples();
    let inside = covers(&area);
    for (geometry, edge, sign) in [
        (&area, &area, 1.0),
        (&path, &path, 1.0),
        (&area, &outline, -1.0),
    ] {
        let found = covers(&valid(seed, |out| {
            buffer.write(&read(geometry), sign * distance, out)
        }));
        let edge = Shape::from_wkb(edge).unwrap();
        let spread = |&point: &Coord| point + (point - samples[0]) * (2.0 * distance);
        for point in samples.iter().map(spread) {
            let share = edge.distance_to_point(point) / distance;
            let expected = if sign > 0.0 {
                share < 1.0
            } else {
                share > 1.0 && inside(point)
            };
            assert!(
                (share - 1.0).abs() < 0.012 || found(point) == expected,
                "seed {seed}: {point:?}"
            );
        }
    }
}

#[test]
fn overlays_are_valid_and_cover_the_right_points() {
    (0..ROUNDS).for_each(check_overlays);
}

#[test]
fn what_is_made_of_crossed_lines_is_valid() {
    (0..ROUNDS).for_each(check_linework);
}

#[test]
fn buffers_are_valid_and_reach_their_distance() {
    (0..ROUNDS).for_each(check_buffers);
}
