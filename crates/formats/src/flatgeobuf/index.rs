//! The packed R-tree. The library would hold two more copies of every feature's box.

use std::io::{self, Write};

use flatgeobuf::packed_r_tree::PackedRTree;
use quadlake_geometry::Bbox;

const FAN_OUT: usize = PackedRTree::DEFAULT_NODE_SIZE as usize;

/// `describe` gives a feature's box and length. There must be at least one.
pub(super) fn write<T>(
    features: &[T],
    describe: impl Fn(&T) -> (Bbox, u32),
    out: &mut impl Write,
) -> io::Result<()> {
    let mut levels = vec![parents(features, |feature| describe(feature).0)];
    while let Some(top) = levels.last().filter(|top| top.len() > 1) {
        levels.push(parents(top, |&bbox| bbox));
    }
    // From the root down. A branch points to its first child, and a leaf to its feature's bytes.
    let mut next_level = 0;
    for level in levels.iter().rev() {
        next_level += level.len();
        for (bbox, first_child) in level.iter().zip((next_level..).step_by(FAN_OUT)) {
            write_node(bbox, first_child as u64, out)?;
        }
    }
    let mut offset = 0;
    for (bbox, len) in features.iter().map(describe) {
        write_node(&bbox, offset, out)?;
        offset += u64::from(len);
    }
    Ok(())
}

fn parents<T>(children: &[T], bbox: impl Fn(&T) -> Bbox) -> Vec<Bbox> {
    let union = |some: &[T]| Bbox::around(some.iter().map(&bbox));
    children.chunks(FAN_OUT).map(union).collect()
}

fn write_node(bbox: &Bbox, offset: u64, out: &mut impl Write) -> io::Result<()> {
    let sides = [bbox.xmin, bbox.ymin, bbox.xmax, bbox.ymax].map(f64::to_le_bytes);
    out.write_all(sides.as_flattened())?;
    out.write_all(&offset.to_le_bytes())
}

#[cfg(test)]
mod tests {
    use flatgeobuf::packed_r_tree::{NodeItem, calc_extent};

    use super::*;

    #[test]
    fn the_bytes_are_those_of_the_library() {
        for count in [1, 2, 16, 17, 256, 257, 5000] {
            let leaves = Vec::from_iter((0u32..count).map(|n| {
                let (x, y) = (f64::from(n * 7 % 61), f64::from(n * 11 % 53));
                NodeItem {
                    offset: u64::from(n) * 24,
                    ..NodeItem::bounds(x, y, x + 1.0, y + 2.0)
                }
            }));
            let (mut own, mut theirs) = (Vec::new(), Vec::new());
            let tree = PackedRTree::build(&leaves, &calc_extent(&leaves), FAN_OUT as u16);
            tree.unwrap().stream_write(&mut theirs).unwrap();
            let bbox = |leaf: &NodeItem| Bbox {
                xmin: leaf.min_x,
                ymin: leaf.min_y,
                xmax: leaf.max_x,
                ymax: leaf.max_y,
            };
            write(&leaves, |leaf| (bbox(leaf), 24), &mut own).unwrap();
            assert!(own == theirs, "{count}");
        }
    }
}
