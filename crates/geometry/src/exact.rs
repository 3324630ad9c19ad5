//! Signs of determinants, free of rounding error. Every topological decision rests on these.

use std::cmp::Ordering;

use crate::Coord;

/// `Greater` if `point` is left of the line from `a` to `b`, `Less` if right, `Equal` if on it.
#[inline]
pub fn side(a: Coord, b: Coord, point: Coord) -> Ordering {
    let (value, error) = approximate_area(a, b, point);
    if value.abs() > error {
        return if value > 0.0 {
            Ordering::Greater
        } else {
            Ordering::Less
        };
    }
    adaptive_side(a, b, point)
}

#[cold]
fn adaptive_side(a: Coord, b: Coord, point: Coord) -> Ordering {
    let [a, b, point] = [a, b, point].map(|Coord { x, y }| robust::Coord { x, y });
    sign(robust::orient2d(a, b, point))
}

/// Twice the signed area of a triangle, and a bound on its rounding error.
#[inline]
pub(crate) fn approximate_area(a: Coord, b: Coord, c: Coord) -> (f64, f64) {
    let left = (a.x - c.x) * (b.y - c.y);
    let right = (a.y - c.y) * (b.x - c.x);
    (
        left - right,
        (left.abs() + right.abs()) * (2.0 * f64::EPSILON),
    )
}

/// [`side`] for the point where two segments cross, which no pair of floats may hold. The ends of
/// `first` must lie on opposite sides of `second`.
pub(crate) fn side_of_crossing(
    a: Coord,
    b: Coord,
    first: [Coord; 2],
    second: [Coord; 2],
) -> Ordering {
    let sides = first.map(|end| side(a, b, end));
    if sides[0] != sides[1].reverse() || sides[0].is_eq() {
        return sides[0].then(sides[1]);
    }
    // The ends are on opposite sides of both lines: which line does `first` reach sooner?
    let [line_start, line_end] = first.map(|end| Expansion::area(a, b, end));
    let [cross_start, cross_end] = first.map(|end| Expansion::area(second[0], second[1], end));
    let side = Expansion::determinant([&cross_start, &cross_end], [&line_start, &line_end]).sign();
    if cross_start.sign().is_gt() {
        side
    } else {
        side.reverse()
    }
}

#[inline]
fn sign(value: f64) -> Ordering {
    value.partial_cmp(&0.0).unwrap_or(Ordering::Equal)
}

/// A number held exactly as a sum of floats of rising, non-overlapping magnitude (Shewchuk 1997).
#[derive(Default)]
struct Expansion(Vec<f64>);

impl Expansion {
    fn area(a: Coord, b: Coord, c: Coord) -> Self {
        let [ax, ay, bx, by] =
            [(a.x, c.x), (a.y, c.y), (b.x, c.x), (b.y, c.y)].map(|(to, from)| {
                let mut difference = Self::default();
                difference.add(to);
                difference.add(-from);
                difference
            });
        Self::determinant([&ax, &ay], [&bx, &by])
    }

    fn determinant(top: [&Self; 2], bottom: [&Self; 2]) -> Self {
        let mut sum = Self::default();
        for (left, right, sign) in [(top[0], bottom[1], 1.0), (top[1], bottom[0], -1.0)] {
            for &a in &left.0 {
                for &b in &right.0 {
                    let product = a * b;
                    sum.add(sign * a.mul_add(b, -product));
                    sum.add(sign * product);
                }
            }
        }
        sum
    }

    fn add(&mut self, mut carry: f64) {
        self.0.retain_mut(|term| {
            let sum = carry + *term;
            let rounded_term = sum - carry;
            *term = (carry - (sum - rounded_term)) + (*term - rounded_term);
            carry = sum;
            *term != 0.0
        });
        if carry != 0.0 {
            self.0.push(carry);
        }
    }

    fn sign(&self) -> Ordering {
        self.0
            .last()
            .map_or(Ordering::Equal, |&largest| sign(largest))
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    type Exact = (i128, i128);

    fn area(a: Exact, b: Exact, c: Exact) -> i128 {
        (a.0 - c.0) * (b.1 - c.1) - (a.1 - c.1) * (b.0 - c.0)
    }

    fn float((x, y): Exact) -> Coord {
        Coord {
            x: x as f64,
            y: y as f64,
        }
    }

    #[test]
    fn nearly_concurrent_lines_agree_with_integer_arithmetic() {
        let mut rng = StdRng::seed_from_u64(1);
        let mut seen = std::collections::BTreeSet::new();
        for _ in 0..20_000 {
            let [first, second, line] = [(); 3].map(|()| {
                let (x, y) = (
                    rng.random_range(-1 << 29..1 << 29),
                    rng.random_range(-1 << 29..1 << 29),
                );
                [(x, y), (rng.random_range(0..2) - x, -y)]
            });
            let [start, end] = first.map(|end| area(second[0], second[1], end));
            if start.signum() * end.signum() >= 0 {
                continue;
            }
            let [from, to] = first.map(|end| area(line[0], line[1], end));
            let expected = ((start * to - end * from) * start.signum()).cmp(&0);
            assert_eq!(
                side_of_crossing(
                    float(line[0]),
                    float(line[1]),
                    first.map(float),
                    second.map(float)
                ),
                expected
            );
            seen.insert(expected);
        }
        assert_eq!(seen.len(), 3);
    }
}
