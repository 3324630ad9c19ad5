//! Cuts the plane into cells that each hold a bounded amount of work.

use crate::Bbox;

/// Boxes piled on one spot cannot be parted, however often their cell is split.
const MAX_DEPTH: usize = 40;

/// Half-open cells that tile the whole plane, numbered along a Hilbert curve.
///
/// A cell is split at the middle of what it holds, so distant clusters part at the first split.
#[derive(Debug, Clone)]
pub struct Quadtree {
    root: Node,
    cells: Vec<(Bbox, f64)>,
}

#[derive(Debug, Clone)]
enum Node {
    Cell(usize),
    /// Quadrants are indexed by `east | north << 1`.
    Split {
        x: f64,
        y: f64,
        quadrants: Box<[Node; 4]>,
    },
}

impl Quadtree {
    /// Splits until no cell outweighs `max_weight`. A box's weight is spread evenly over its area;
    /// empty and unbounded boxes carry none.
    pub fn build(boxes: &[(Bbox, f64)], max_weight: f64) -> Self {
        let bounded = |b: &Bbox| b.width().is_finite() && b.height().is_finite();
        let contents = boxes
            .iter()
            .copied()
            .filter(|(b, _)| !b.is_empty() && bounded(b));
        let mut builder = Builder {
            max_weight,
            cells: Vec::new(),
        };
        let root = builder.node(Bbox::PLANE, contents.collect(), [0, 2, 3, 1], 0);
        Self {
            root,
            cells: builder.cells,
        }
    }

    pub fn cell_count(&self) -> usize {
        self.cells.len()
    }

    /// The one cell that holds a point.
    pub fn cell_of(&self, x: f64, y: f64) -> usize {
        let mut node = &self.root;
        loop {
            match node {
                Node::Cell(cell) => return *cell,
                Node::Split {
                    x: sx,
                    y: sy,
                    quadrants,
                } => {
                    node = &quadrants[usize::from(x >= *sx) | usize::from(y >= *sy) << 1];
                }
            }
        }
    }

    /// The cell that holds the centre of a box. Empty boxes share one cell.
    pub fn home_of(&self, bbox: &Bbox) -> usize {
        let centre = bbox.centre();
        self.cell_of(centre.x, centre.y)
    }

    /// A cell's bounds: the lower ones belong to it, the upper ones to its neighbours.
    pub fn cell_box(&self, cell: usize) -> Bbox {
        self.cells[cell].0
    }

    pub fn cell_weight(&self, cell: usize) -> f64 {
        self.cells[cell].1
    }
}

struct Builder {
    max_weight: f64,
    cells: Vec<(Bbox, f64)>,
}

impl Builder {
    /// `order` lists the quadrants as the curve passes through them.
    fn node(
        &mut self,
        bounds: Bbox,
        contents: Vec<(Bbox, f64)>,
        order: [usize; 4],
        depth: usize,
    ) -> Node {
        let weight: f64 = contents.iter().map(|(_, weight)| weight).sum();
        let extent = Bbox::around(contents.iter().map(|(bbox, _)| bbox));
        let divisible = extent.xmin < extent.xmax || extent.ymin < extent.ymax;
        if weight <= self.max_weight || !divisible || depth == MAX_DEPTH {
            self.cells.push((bounds, weight));
            return Node::Cell(self.cells.len() - 1);
        }
        let (x, y) = extent.centre().x_y();
        let [a, b, c, d] = order;
        let turns = [[a, d, c, b], order, order, [c, b, a, d]];
        let mut quadrants = Box::new([0; 4].map(Node::Cell));
        for (quadrant, turn) in order.into_iter().zip(turns) {
            let (xmin, xmax) = if quadrant & 1 == 0 {
                (bounds.xmin, x)
            } else {
                (x, bounds.xmax)
            };
            let (ymin, ymax) = if quadrant & 2 == 0 {
                (bounds.ymin, y)
            } else {
                (y, bounds.ymax)
            };
            let part = Bbox {
                xmin,
                ymin,
                xmax,
                ymax,
            };
            let inside = contents.iter().filter_map(|(b, weight)| {
                let share = share(b.xmin, b.xmax, xmin, xmax) * share(b.ymin, b.ymax, ymin, ymax);
                (share > 0.0).then(|| (b.intersection(&part), weight * share))
            });
            quadrants[quadrant] = self.node(part, inside.collect(), turn, depth + 1);
        }
        Node::Split { x, y, quadrants }
    }
}

/// How much of `low..=high` lies in `from..to`.
fn share(low: f64, high: f64, from: f64, to: f64) -> f64 {
    if low == high {
        f64::from((from..to).contains(&low))
    } else {
        (high.min(to) - low.max(from)).max(0.0) / (high - low)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn clusters_in_opposite_corners_get_light_cells_that_tile_the_plane() {
        let mut rng = StdRng::seed_from_u64(1);
        let points: Vec<(f64, f64)> = (0..4000)
            .map(|i| {
                let corner = if i % 2 == 0 { -1e6 } else { 1e6 };
                let mut near = || corner + f64::from(rng.random_range(0..=64));
                (near(), near())
            })
            .collect();
        let boxes: Vec<_> = points
            .iter()
            .map(|&(x, y)| (Bbox::point(x, y), 1.0))
            .collect();
        let tree = Quadtree::build(&boxes, 100.0);

        let mut counts = vec![0.0; tree.cell_count()];
        for &(x, y) in &points {
            let holds = |b: Bbox| (b.xmin..b.xmax).contains(&x) && (b.ymin..b.ymax).contains(&y);
            let holders: Vec<_> = (0..tree.cell_count())
                .filter(|&c| holds(tree.cell_box(c)))
                .collect();
            assert_eq!(holders, [tree.cell_of(x, y)]);
            counts[holders[0]] += 1.0;
        }
        for (cell, count) in counts.into_iter().enumerate() {
            assert_eq!(count, tree.cell_weight(cell));
            assert!(count <= 100.0);
        }
        assert!(tree.cell_count() < 200);
    }

    #[test]
    fn consecutive_cells_of_an_even_load_are_neighbours() {
        let square = Bbox {
            xmin: 0.0,
            ymin: 0.0,
            xmax: 8.0,
            ymax: 8.0,
        };
        let tree = Quadtree::build(&[(square, 64.0)], 1.0);
        assert_eq!(tree.cell_count(), 64);
        for cell in 1..64 {
            let border = tree.cell_box(cell - 1).intersection(&tree.cell_box(cell));
            assert!(!border.is_empty() && (border.xmin < border.xmax || border.ymin < border.ymax));
        }
    }

    #[test]
    fn a_pile_on_one_spot_is_one_cell() {
        let tree = Quadtree::build(&[(Bbox::point(1.0, 1.0), 1e9), (Bbox::EMPTY, 5.0)], 1.0);
        assert_eq!((tree.cell_count(), tree.home_of(&Bbox::EMPTY)), (1, 0));
    }
}
