//! Aggregates that make one geometry of many. They skip NULLs, and give NULL if nothing is left.

mod accumulator;
mod collect;
mod extent;
mod udaf;

use arrow::array::{Array, BinaryViewArray, BooleanArray};

use crate::framework::{Declaration, Outcome};

pub(crate) static ALL: [&Aggregate; 2] = [
    &Aggregate {
        declaration: Declaration {
            name: "ST_Collect",
            aliases: &["ST_Collect_Agg"],
            about: "Gathers geometries, unchanged, into a multi-geometry if they are all points, \
                    all lines or all polygons, and otherwise into a collection. They must agree in \
                    having Z and M.",
            example: (
                "ST_Collect(ST_Point(x, 0) ORDER BY x) FROM (VALUES (2), (1)) AS t(x)",
                "MULTIPOINT((1 0),(2 0))",
            ),
            ..Declaration::DEFAULT
        },
        groups: || Box::<collect::Collections>::default(),
    },
    &Aggregate {
        declaration: Declaration {
            name: "ST_Extent",
            aliases: &["ST_Extent_Agg", "ST_Envelope_Agg"],
            planar: true,
            about: "The bounding box of all geometries, as `ST_Envelope` gives it.",
            example: (
                "ST_Extent(ST_Point(x, x)) FROM (VALUES (2), (1)) AS t(x)",
                "POLYGON((1 1,1 2,2 2,2 1,1 1))",
            ),
            ..Declaration::DEFAULT
        },
        groups: || Box::<extent::Extents>::default(),
    },
];

#[derive(Debug)]
pub(crate) struct Aggregate {
    pub declaration: Declaration,
    groups: fn() -> Box<dyn Groups>,
}

/// What an aggregate has seen of each group, with no heap object for a group.
///
/// A group's partial state is one binary value, and any geometry is the state of a group that has
/// seen only that geometry. So rows and states are added alike, and a row becomes a state for free.
trait Groups: std::fmt::Debug + Send + Sync {
    /// Adds the values that are valid and pass the filter to their groups.
    fn add(&mut self, values: &Values<'_>, group_count: usize) -> Outcome<()>;

    /// A value for each of the first `count` groups.
    fn emit(&self, count: usize, stage: Stage) -> Outcome<BinaryViewArray>;

    /// Drops the first `count` groups, and numbers the others from zero.
    fn forget(&mut self, count: usize);

    /// Bytes held.
    fn size(&self) -> usize;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Partial,
    Final,
}

/// Geometries or partial states, and the group of each.
struct Values<'a> {
    array: &'a BinaryViewArray,
    groups: &'a [usize],
    filter: Option<&'a BooleanArray>,
}

impl<'a> Values<'a> {
    #[inline]
    fn try_for_each(&self, mut visit: impl FnMut(usize, &'a [u8]) -> Outcome<()>) -> Outcome<()> {
        for (row, &group) in self.groups.iter().enumerate() {
            let passes = |filter: &BooleanArray| filter.is_valid(row) && filter.value(row);
            if self.array.is_valid(row) && self.filter.is_none_or(passes) {
                visit(group, self.array.value(row))?;
            }
        }
        Ok(())
    }
}
