//! The point where two segments cross, computed with twice the digits of a float and then rounded.
//!
//! It thus depends on the lines alone, and not on where their segments end: lines that run together
//! stay together where a third cuts them, and three lines through one point get one node.

use std::ops::{Add, Mul, Sub};

use geo::{Coord, Line};

use crate::algorithm::measure::dot;

/// What is left of a sum that cancels out, relative to its terms.
const NOISE: f64 = 1e-29;

/// Within rounding of both segments, however nearly parallel they are. It does not depend on their
/// order or direction.
pub(super) fn crossing(lines: [Line; 2]) -> Coord {
    let [first, second] = lines.map(|Line { start, end }| match start.x_y() < end.x_y() {
        true => Line::new(start, end),
        false => Line::new(end, start),
    });
    let rank = |line: Line| {
        (
            dot(line.delta(), line.delta()),
            line.start.x_y(),
            line.end.y,
        )
    };
    let (short, long) = match rank(first) < rank(second) {
        true => (first, second),
        false => (second, first),
    };
    let between = |a: Coord, b: Coord| (Wide::sum(b.x, -a.x), Wide::sum(b.y, -a.y));
    let along = between(long.start, long.end);
    let [before, after] = [short.start, short.end].map(|end| {
        let (x, y) = between(long.start, end);
        (along.0 * y - along.1 * x).abs()
    });
    let whole = before + after;
    if whole.0 == 0.0 {
        return short.start;
    }
    let rough = Wide(before.0 / whole.0, 0.0);
    let share = Wide::sum(rough.0, (before - rough * whole).0 / whole.0);
    let at = |start: f64, step: Wide| match (Wide(start, 0.0) + step * share).0 {
        value if value.abs() < NOISE * start.abs() => 0.0,
        value => value,
    };
    let (x, y) = between(short.start, short.end);
    Coord::from((at(short.start.x, x), at(short.start.y, y)))
}

/// A number as the nearest float, and what that leaves.
#[derive(Clone, Copy)]
struct Wide(f64, f64);

impl Wide {
    fn sum(a: f64, b: f64) -> Self {
        let sum = a + b;
        let of_b = sum - a;
        Self(sum, (a - (sum - of_b)) + (b - of_b))
    }

    fn abs(self) -> Self {
        Self(self.0.abs(), self.1 * self.0.signum())
    }
}

impl Add for Wide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let Self(sum, rest) = Self::sum(self.0, other.0);
        Self::sum(sum, rest + self.1 + other.1)
    }
}

impl Sub for Wide {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(Self(-other.0, -other.1))
    }
}

impl Mul for Wide {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let product = self.0 * other.0;
        let rest = self.0.mul_add(other.0, -product);
        Self(product, rest + self.0 * other.1 + self.1 * other.0)
    }
}
