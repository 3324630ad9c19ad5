//! Aggregates that make one geometry of many. They skip NULLs, and give NULL if nothing is left.

mod accumulator;
mod collect;
mod extent;
mod udaf;

use arrow::array::{Array, BinaryViewArray, BooleanArray};
use quadlake_geometry::wkb::Wkb;

use crate::algorithm::faces::polygonize;
use crate::algorithm::line::write_line;
use crate::algorithm::sets::union;
use crate::framework::{Declaration, Outcome};

pub(crate) static ALL: [&Aggregate; 5] = [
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
        finish: None,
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
        finish: None,
    },
    &Aggregate {
        declaration: Declaration {
            name: "ST_Union",
            aliases: &["ST_Union_Agg", "ST_MemUnion"],
            about: "The points that are in any of the geometries, as `ST_UnaryUnion` gives them.",
            example: (
                "ST_Area(ST_Union(ST_MakeEnvelope(x, 0, x + 2, 1))) FROM (VALUES (2), (1)) AS t(x)",
                "3.0",
            ),
            ..Declaration::PLANAR
        },
        groups: || Box::<collect::Collections>::default(),
        finish: Some(|all, out| union(&[*all], out)),
    },
    &Aggregate {
        declaration: Declaration {
            name: "ST_MakeLine",
            aliases: &["ST_MakeLine_Agg"],
            about: "The line through the vertices of the points and lines. Give it an `ORDER BY`.",
            example: (
                "ST_MakeLine(ST_Point(x, 0) ORDER BY x) FROM (VALUES (2), (1)) AS t(x)",
                "LINESTRING(1 0,2 0)",
            ),
            ..Declaration::DEFAULT
        },
        groups: || Box::<collect::Collections>::default(),
        finish: Some(|all, out| write_line(&all.parts().collect::<Vec<_>>(), &mut Vec::new(), out)),
    },
    &Aggregate {
        declaration: Declaration {
            name: "ST_Polygonize",
            aliases: &["ST_Polygonize_Agg"],
            about: "A collection of the polygons that all the lines and rings enclose.",
            example: (
                "ST_NumGeometries(ST_Polygonize(ST_MakeEnvelope(x, 0, x + 2, 1))) \
                 FROM (VALUES (2), (1)) AS t(x)",
                "3",
            ),
            ..Declaration::PLANAR
        },
        groups: || Box::<collect::Collections>::default(),
        finish: Some(polygonize),
    },
];

#[derive(Debug)]
pub(crate) struct Aggregate {
    pub declaration: Declaration,
    groups: fn() -> Box<dyn Groups>,
    finish: Option<Finish>,
}

/// Writes an aggregate's result, given that of its [`Groups`].
type Finish = fn(&Wkb<'_>, &mut Vec<u8>) -> Outcome<()>;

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
