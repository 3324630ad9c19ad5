//! The lines and points of an overlay.
//!
//! Lines are cut where they meet anything. Each piece and each point is then kept or dropped by
//! what the operands themselves have there, so that none is lost to the rounding of a result.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use geo::{Line, MultiLineString};
use quadlake_geometry::{Bbox, Coord, Location, Shape};

use super::{Linework, Winding, bits};
use crate::algorithm::network::{kept_pieces, key};
use crate::algorithm::parts::{Parts, area_of, shape_of};
use crate::framework::Outcome;

/// The part with the most dimensions that an operand has at some place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cover {
    Nothing,
    Point,
    Line,
    Area,
}

/// What the result has where the operands have these.
pub(crate) type Choice = fn(Cover, Cover) -> Cover;

/// The lines and points of the result, which lies within `window`.
pub(crate) fn lines_and_points(
    operands: [&Parts; 2],
    window: &Bbox,
    choose: Choice,
) -> Outcome<Parts> {
    let mut result = Parts::default();
    if operands.iter().all(|parts| parts.is_area()) {
        return Ok(result);
    }
    let lines = operands.iter().flat_map(|parts| &parts.lines);
    let reach = Bbox::of(lines.flat_map(|line| line.0.iter().copied())).intersection(window);
    let operands = operands.map(Operand::new);
    if !reach.is_empty() {
        result = cut_lines(&operands, &reach, choose)?;
    }
    for &point in operands.iter().flat_map(|operand| &operand.parts.points) {
        if choose(operands[0].at(point), operands[1].at(point)) == Cover::Point {
            result.points.push(point);
        }
    }
    let place = |point: &Coord| [point.x, point.y].map(|ordinate| ordinate + 0.0);
    result.points.sort_by(|a, b| {
        let ([ax, ay], [bx, by]) = (place(a), place(b));
        ax.total_cmp(&bx).then(ay.total_cmp(&by))
    });
    result.points.dedup();
    Ok(result)
}

/// The points are those that the result covers, though none of its lines or areas leads there.
fn cut_lines(operands: &[Operand<'_>; 2], window: &Bbox, choose: Choice) -> Outcome<Parts> {
    // In place of its winding, a path has what each operand covers it with.
    let mut linework = Linework::with_capacity(0);
    for (operand, unit) in operands.iter().zip([[1, 0], [0, 1]]) {
        let lines = operand.parts.lines.iter().map(|line| (line, Cover::Line));
        for (path, cover) in lines.chain(operand.parts.rings().map(|ring| (ring, Cover::Area))) {
            let mark = unit.map(|one| one * cover as i32);
            stretches_in(&path.0, window).for_each(|stretch| linework.add(stretch, mark));
        }
    }
    let linework = linework.noded()?;

    let (mut of_segments, mut of_nodes) = (HashMap::default(), HashMap::default());
    // If a line alone is kept, then so are the lines that lead to any meeting.
    let has_meetings = choose(Cover::Line, Cover::Nothing) == Cover::Nothing;
    let raise = |most: &mut Winding, mark: Winding| *most = [0, 1].map(|n| most[n].max(mark[n]));
    for (path, &mark) in linework.windings.iter().enumerate() {
        let path = linework.segments.path(path);
        if let [start, end] = *path {
            raise(
                of_segments.entry(key(&Line::new(start, end))).or_default(),
                mark,
            );
        }
        if has_meetings {
            for end in [path[0], path[path.len() - 1]] {
                raise(of_nodes.entry(bits(end)).or_default(), mark);
            }
        }
    }
    let chosen = |marks: Winding, place: Coord| {
        let [a, b] = [0, 1].map(|n| match marks[n] {
            mark if mark == Cover::Area as i32 || operands[n].has_area(place) => Cover::Area,
            0 => Cover::Nothing,
            _ => Cover::Line,
        });
        choose(a, b)
    };
    let is_line = |mark: Winding| mark.contains(&(Cover::Line as i32));
    let lines = kept_pieces(&linework, is_line, |piece, mark| {
        let marks = of_segments.get(&key(piece)).unwrap_or(&mark);
        chosen(*marks, (piece.start + piece.end) / 2.0) == Cover::Line
    });

    let ends = lines
        .iter()
        .flat_map(|line| [line.0[0], line.0[line.0.len() - 1]]);
    ends.for_each(|end| _ = of_nodes.remove(&bits(end)));
    let meetings = of_nodes
        .into_iter()
        .filter(|(_, marks)| !marks.contains(&0));
    let points = meetings.filter_map(|(node, marks)| {
        let point = node.map(f64::from_bits).into();
        (is_line(marks) && chosen(marks, point) == Cover::Line).then_some(point)
    });
    Ok(Parts {
        points: points.collect(),
        lines,
        polygons: Vec::new(),
    })
}

/// The runs of a path's segments whose boxes meet `window`.
fn stretches_in<'a>(path: &'a [Coord], window: &'a Bbox) -> impl Iterator<Item = &'a [Coord]> {
    let meets = |at: &usize| Bbox::of([path[*at], path[at + 1]]).intersects(window);
    let mut segments = 0..path.len() - 1;
    std::iter::from_fn(move || {
        let first = segments.find(meets)?;
        Some(&path[first..=segments.find(|at| !meets(at)).unwrap_or(path.len() - 1)])
    })
}

/// Builds each index when it is first asked.
struct Operand<'a> {
    parts: &'a Parts,
    area: OnceCell<Shape>,
    lines: OnceCell<Shape>,
    points: OnceCell<HashSet<[u64; 2]>>,
}

impl<'a> Operand<'a> {
    fn new(parts: &'a Parts) -> Self {
        Self {
            parts,
            area: OnceCell::new(),
            lines: OnceCell::new(),
            points: OnceCell::new(),
        }
    }

    fn has_area(&self, point: Coord) -> bool {
        let polygons = &self.parts.polygons;
        !polygons.is_empty()
            && self.area.get_or_init(|| area_of(polygons)).locate(point) != Location::Exterior
    }

    fn at(&self, point: Coord) -> Cover {
        let Parts { points, lines, .. } = self.parts;
        let shape = || shape_of(MultiLineString(lines.clone()));
        let places = || points.iter().copied().map(bits).collect();
        if self.has_area(point) {
            Cover::Area
        } else if !lines.is_empty()
            && self.lines.get_or_init(shape).locate(point) != Location::Exterior
        {
            Cover::Line
        } else if self.points.get_or_init(places).contains(&bits(point)) {
            Cover::Point
        } else {
            Cover::Nothing
        }
    }
}
