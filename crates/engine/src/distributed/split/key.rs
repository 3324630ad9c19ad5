//! What the catalog tells of one side of a spatial join: where its rows lie, and their work.

use std::f64::consts::PI;
use std::ops::ControlFlow;
use std::sync::Arc;

use quadlake_geometry::{Bbox, RTree};

use crate::scan::ScanExec;

/// Work is counted in rows. Decoding so many bytes takes as long as joining one.
const BYTES_PER_ROW: f64 = 100.0;
/// Parsing, indexing and probing so many bytes of the joined shapes does too.
const SHAPE_BYTES_PER_ROW: f64 = 15.0;
/// And so does testing and emitting so many pairs.
const PAIRS_PER_ROW: f64 = 5.0;
/// A row's own work covers a geometry of this size.
const POINT_BYTES: u64 = 40;
/// More row groups than this over one point are not sorted, and so are about as dense everywhere.
const MOST_LAYERS: usize = 64;

pub(super) fn work(rows: u64, bytes: u64) -> f64 {
    rows as f64 + bytes as f64 / BYTES_PER_ROW
}

/// A scan, seen by the geometry column on which it is joined.
pub(super) struct Key {
    pub scan: Arc<ScanExec>,
    pub column: usize,
    /// The box, the rows and the work of each row group, without that of its pairs.
    pub groups: Vec<(Bbox, u64, f64)>,
    tree: RTree,
}

/// The side that is not owned.
pub(super) struct Partners {
    pub key: Key,
    /// How far apart the boxes of a pair can be.
    pub reach: f64,
}

impl Key {
    pub fn new(scan: Arc<ScanExec>, column: usize) -> Self {
        let weigh = |((bbox, rows, bytes), shape_bytes): ((Bbox, u64, u64), u64)| {
            let shapes = shape_bytes.saturating_sub(rows.saturating_mul(POINT_BYTES)) as f64;
            (bbox, rows, work(rows, bytes) + shapes / SHAPE_BYTES_PER_ROW)
        };
        let groups = scan.row_group_boxes(column).into_iter();
        let groups: Vec<_> = groups
            .zip(scan.row_group_bytes(column))
            .map(weigh)
            .collect();
        let boxes: Vec<Bbox> = groups.iter().map(|group| group.0).collect();
        Self {
            scan,
            column,
            groups,
            tree: RTree::new(&boxes),
        }
    }

    /// The row groups that meet one of the boxes, rising.
    pub fn meeting(&self, boxes: &[Bbox]) -> Vec<usize> {
        let (boxes, mut found) = (RTree::new(boxes), Vec::new());
        (self.tree).search(&boxes.bbox(), |group| found.push(group as usize));
        found.retain(|&group| boxes.any_intersects(&self.groups[group].0));
        found.sort_unstable();
        found
    }

    /// The box and the work of each of its row groups, and then of the partners' among them.
    pub fn work_beside(&self, partners: Option<&Partners>) -> Vec<(Bbox, f64)> {
        let others = (partners.iter().flat_map(|partners| &partners.key.groups))
            .filter(|(bbox, ..)| self.tree.any_intersects(bbox))
            .map(|&(bbox, _, work)| (bbox, work));
        self.own_work(partners).chain(others).collect()
    }

    /// The box and the work of each of its row groups, with a part of that of each partners' group
    /// that it meets.
    pub fn work_including(&self, partners: Option<&Partners>) -> Vec<(Bbox, f64)> {
        let (mut groups, mut met) = (Vec::from_iter(self.own_work(partners)), Vec::new());
        for (bbox, _, work) in partners.iter().flat_map(|partners| &partners.key.groups) {
            met.clear();
            let search = self.tree.try_search(bbox, |group| {
                met.push(group as usize);
                match met.len() {
                    MOST_LAYERS => ControlFlow::Break(()),
                    _ => ControlFlow::Continue(()),
                }
            });
            // One that meets more weighs little on each.
            if search.is_continue() {
                met.iter()
                    .for_each(|&group| groups[group].1 += work / met.len() as f64);
            }
        }
        groups
    }

    fn own_work(&self, partners: Option<&Partners>) -> impl Iterator<Item = (Bbox, f64)> {
        self.groups.iter().map(move |&(bbox, rows, work)| {
            let pairs = rows as f64 * partners.map_or(0.0, |partners| partners.near(&bbox));
            (bbox, work + pairs / PAIRS_PER_ROW)
        })
    }
}

impl Partners {
    /// A guess at how many lie within reach of a row in this box. The pairs of a distance join
    /// grow with the square of the density, so rows alone would misjudge a cluster.
    fn near(&self, bbox: &Bbox) -> f64 {
        let (centre, circle) = (bbox.centre(), PI * self.reach * self.reach);
        let area = |bbox: &Bbox| bbox.width() * bbox.height();
        let (mut near, mut layers) = (0.0, 0);
        let _ = (self.key.tree).try_search(&Bbox::point(centre.x, centre.y), |group| {
            let (theirs, rows, _) = self.key.groups[group as usize];
            // A small dense group under the centre says little of the rest of a large box.
            let around = area(&theirs).max(area(bbox)).max(circle);
            let share = circle / around;
            if share.is_finite() {
                near += rows as f64 * share;
            }
            layers += 1;
            match layers {
                MOST_LAYERS => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            }
        });
        near
    }
}
