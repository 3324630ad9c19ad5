//! A packed, static R-tree.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::{ControlFlow, Range};

use crate::Bbox;
use crate::shape::stop_if;

const FANOUT: usize = 8;

/// An immutable index of boxes, each known by its position in the slice it was built from.
#[derive(Clone, Debug, Default)]
pub struct RTree {
    /// The items' boxes, then each level of inner nodes; the root comes last.
    boxes: Vec<Bbox>,
    /// Where each level starts in `boxes`, and where the last one ends.
    levels: Vec<usize>,
    ids: Vec<u32>,
}

/// An item (level 0) or a subtree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Node {
    level: usize,
    index: usize,
}

impl RTree {
    /// Indexes at most `u32::MAX` boxes. Empty ones never match.
    pub fn new(boxes: &[Bbox]) -> Self {
        let mut ids: Vec<u32> = (0..boxes.len() as u32).collect();
        ids.retain(|&id| !boxes[id as usize].is_empty());
        let ids = order_of_runs(boxes, &ids).unwrap_or_else(|| order_of_items(boxes, &ids));
        Self::in_order(boxes, ids)
    }

    /// The tree whose leaves take the items in this order.
    fn in_order(boxes: &[Bbox], ids: Vec<u32>) -> Self {
        if ids.is_empty() {
            return Self::default();
        }
        let mut nodes = Vec::with_capacity(ids.len() + ids.len() / (FANOUT - 1) + FANOUT);
        nodes.extend(ids.iter().map(|&id| boxes[id as usize]));
        let mut levels = vec![0, nodes.len()];
        let mut level = 0..nodes.len();
        while level.len() > 1 || levels.len() == 2 {
            for first in level.clone().step_by(FANOUT) {
                let children = &nodes[first..level.end.min(first + FANOUT)];
                nodes.push(Bbox::around(children));
            }
            level = level.end..nodes.len();
            levels.push(nodes.len());
        }
        Self {
            boxes: nodes,
            levels,
            ids,
        }
    }

    /// The number of boxes that are not empty.
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// The box around every item.
    #[inline]
    pub fn bbox(&self) -> Bbox {
        self.boxes.last().copied().unwrap_or_default()
    }

    /// Bytes held on the heap.
    pub fn memory_size(&self) -> usize {
        self.boxes.capacity() * size_of::<Bbox>()
            + size_of_val(&self.ids[..])
            + size_of_val(&self.levels[..])
    }

    /// Visits every item whose box meets `window`, in no particular order.
    #[inline]
    pub fn search(&self, window: &Bbox, mut visit: impl FnMut(u32)) {
        let _ = self.try_search(window, |id| {
            visit(id);
            ControlFlow::<()>::Continue(())
        });
    }

    /// Whether any item's box meets `window`.
    #[inline]
    pub fn any_intersects(&self, window: &Bbox) -> bool {
        self.try_search(window, |_| ControlFlow::Break(()))
            .is_break()
    }

    /// Like [`search`](Self::search), but stops when `visit` breaks.
    #[inline]
    pub fn try_search<B>(
        &self,
        window: &Bbox,
        mut visit: impl FnMut(u32) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        match self.root() {
            Some(root) if !window.is_empty() => self.descend(root, window, &mut visit),
            _ => ControlFlow::Continue(()),
        }
    }

    /// Every item as (distance of its box from `target`, id), nearest first. Equal distances come
    /// in order of id.
    pub fn nearest(&self, target: &Bbox) -> impl Iterator<Item = (f64, u32)> + use<'_> {
        self.nearest_by(*target, Bbox::distance)
    }

    /// As [`Self::nearest`], by a measure that no two things in the boxes are nearer than.
    pub fn nearest_by<D: Fn(&Bbox, &Bbox) -> f64>(
        &self,
        target: Bbox,
        distance: D,
    ) -> impl Iterator<Item = (f64, u32)> + use<'_, D> {
        let root = self.root().filter(|_| !target.is_empty());
        let queue = root.map(|node| Candidate {
            distance: 0.0,
            node,
        });
        Nearest {
            tree: self,
            target,
            distance,
            queue: queue.into_iter().collect(),
        }
    }

    fn descend<B>(
        &self,
        node: Node,
        window: &Bbox,
        visit: &mut impl FnMut(u32) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let (children, boxes) = self.children(node);
        // Testing all children into a mask first leaves one unpredictable branch for each hit.
        let mut hits = 0u32;
        for (bit, child) in boxes.iter().enumerate() {
            let hit = (child.xmin <= window.xmax)
                & (child.ymin <= window.ymax)
                & (window.xmin <= child.xmax)
                & (window.ymin <= child.ymax);
            hits |= u32::from(hit) << bit;
        }
        while hits != 0 {
            let index = children.start + hits.trailing_zeros() as usize;
            hits &= hits - 1;
            match node.level - 1 {
                0 => visit(self.ids[index])?,
                level => self.descend(Node { level, index }, window, visit)?,
            }
        }
        ControlFlow::Continue(())
    }

    #[inline]
    fn root(&self) -> Option<Node> {
        let level = self.levels.len().checked_sub(2)?;
        Some(Node { level, index: 0 })
    }

    /// The indexes of an inner node's children within their level, and their boxes.
    #[inline]
    fn children(&self, node: Node) -> (Range<usize>, &[Bbox]) {
        let level = &self.boxes[self.levels[node.level - 1]..self.levels[node.level]];
        let first = node.index * FANOUT;
        let children = first..level.len().min(first + FANOUT);
        (children.clone(), &level[children])
    }
}

fn order_of_items(boxes: &[Bbox], ids: &[u32]) -> Vec<u32> {
    let item = |&id: &u32| (boxes[id as usize].centre().into(), id);
    let mut items: Vec<_> = ids.iter().map(item).collect();
    pack(&mut items);
    items.iter().map(|&(_, id)| id).collect()
}

/// Rows of a sorted table come in compact runs. If those make leaves that barely overlap, only the
/// leaves need packing.
fn order_of_runs(boxes: &[Bbox], ids: &[u32]) -> Option<Vec<u32>> {
    const SAMPLES: usize = 64;
    const MOST_HITS: usize = 3 * SAMPLES;
    if ids.len() < 16 * SAMPLES {
        return None;
    }
    let (runs, rest) = ids.as_chunks::<FANOUT>();
    let around = |run: &[u32; FANOUT]| Bbox::around(run.iter().map(|&id| boxes[id as usize]));
    let leaves = RTree::new(&runs.iter().map(around).collect::<Vec<_>>());
    let mut hits = 0;
    for &id in ids.iter().step_by(ids.len() / SAMPLES) {
        let centre = boxes[id as usize].centre();
        let search = leaves.try_search(&Bbox::point(centre.x, centre.y), |_| {
            hits += 1;
            stop_if(hits > MOST_HITS)
        });
        search.continue_value()?;
    }
    let mut order = Vec::with_capacity(ids.len());
    order.extend(leaves.ids.iter().flat_map(|&leaf| runs[leaf as usize]));
    order.extend(rest);
    Some(order)
}

/// Orders centres by splitting along the longer axis, always between whole subtrees.
fn pack(items: &mut [([f64; 2], u32)]) {
    if items.len() <= FANOUT {
        return;
    }
    let subtree = FANOUT.pow((items.len() - 1).ilog(FANOUT));
    let middle = items.len().div_ceil(subtree) / 2 * subtree;
    let extent = Bbox::of(items.iter().map(|&(centre, _)| centre.into()));
    let axis = usize::from(extent.height() > extent.width());
    items.select_nth_unstable_by(middle, |a, b| a.0[axis].total_cmp(&b.0[axis]));
    let (low, high) = items.split_at_mut(middle);
    pack(low);
    pack(high);
}

struct Nearest<'a, D> {
    tree: &'a RTree,
    distance: D,
    target: Bbox,
    queue: BinaryHeap<Candidate>,
}

impl<D: Fn(&Bbox, &Bbox) -> f64> Iterator for Nearest<'_, D> {
    type Item = (f64, u32);

    fn next(&mut self) -> Option<(f64, u32)> {
        loop {
            let Candidate { distance, node } = self.queue.pop()?;
            if node.level == 0 {
                return Some((distance, node.index as u32));
            }
            let level = node.level - 1;
            let (children, boxes) = self.tree.children(node);
            for (index, bbox) in children.zip(boxes) {
                let index = if level == 0 {
                    self.tree.ids[index] as usize
                } else {
                    index
                };
                self.queue.push(Candidate {
                    distance: (self.distance)(bbox, &self.target),
                    node: Node { level, index },
                });
            }
        }
    }
}

/// A queued subtree, or an item with its id as the node's index.
#[derive(Debug, PartialEq)]
struct Candidate {
    distance: f64,
    node: Node,
}

impl Eq for Candidate {}

impl Ord for Candidate {
    /// The greatest is the nearest; subtrees open before equally near items, to order ties by id.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other
            .distance
            .total_cmp(&self.distance)
            .then(self.node.level.cmp(&other.node.level))
            .then(other.node.index.cmp(&self.node.index))
    }
}

impl PartialOrd for Candidate {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
