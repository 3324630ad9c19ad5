//! What a spatial join computes.

use std::fmt;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Float64Type, SchemaRef};
use datafusion::common::{DataFusionError, JoinSide, JoinType, Result, exec_datafusion_err};
use datafusion::physical_plan::joins::utils::JoinFilter;
use quadlake_functions::Places;
use quadlake_geometry::Predicate;
use quadlake_geometry::join::Geometries;

/// The spatial part of a join's condition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    /// The predicate holds, with the left geometry as its first argument.
    Predicate(Predicate),
    /// The geometries are no further apart than the sum of the two sides' [`Reach`].
    WithinDistance,
    /// The left row is one of the `k` nearest to the right row, in the plane or in metres.
    Nearest { k: usize, on_globe: bool },
}

/// One side's share of the distance in a distance join.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reach {
    None,
    Constant(f64),
    /// A `Float64` column; a null matches nothing.
    Column(usize),
}

/// The columns of one input that the condition reads.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct JoinKey {
    /// A `BinaryView` column of WKB.
    pub geometry: usize,
    pub reach: Reach,
}

/// Where a column of the join's output comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutputColumn {
    Left(usize),
    Right(usize),
    /// Whether the row has a match, in a mark join.
    Mark,
    /// The distance between the pair, in a nearest-neighbour join.
    Distance,
}

/// A spatial join, apart from its inputs.
#[derive(Debug, Clone)]
pub struct JoinSpec {
    pub condition: Condition,
    pub left: JoinKey,
    pub right: JoinKey,
    pub join_type: JoinType,
    /// The rest of the join's condition, applied to the pairs that `condition` finds.
    pub filter: Option<JoinFilter>,
    pub columns: Vec<OutputColumn>,
    /// The fields of `columns`.
    pub schema: SchemaRef,
}

impl Condition {
    pub fn is_on_globe(self) -> bool {
        matches!(self, Self::Nearest { on_globe: true, .. })
    }

    /// Whether every pair has boxes that meet, once grown by their reach. Nearest rows may be
    /// anywhere, and two empty geometries are equal although they have no box.
    pub fn needs_boxes_to_meet(self) -> bool {
        !matches!(
            self,
            Self::Nearest { .. } | Self::Predicate(Predicate::Equals)
        )
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Predicate(predicate) => f.write_str(predicate.sql_name()),
            Self::WithinDistance => f.write_str("st_dwithin"),
            Self::Nearest { k, on_globe: false } => write!(f, "{k}_nearest"),
            Self::Nearest { k, on_globe: true } => write!(f, "{k}_nearest_in_metres"),
        }
    }
}

impl JoinSpec {
    /// Whether a side's rows can reach the output without a match.
    pub fn keeps_unmatched(&self, side: JoinSide) -> bool {
        let join_type = if side == JoinSide::Left {
            self.join_type
        } else {
            self.join_type.swap()
        };
        matches!(
            join_type,
            JoinType::Left | JoinType::Full | JoinType::LeftAnti | JoinType::LeftMark
        )
    }

    /// The same join with its inputs exchanged. [`Condition::Nearest`] then searches the other one.
    pub(super) fn swapped(self) -> Self {
        let swap = |column| match column {
            OutputColumn::Left(index) => OutputColumn::Right(index),
            OutputColumn::Right(index) => OutputColumn::Left(index),
            other => other,
        };
        Self {
            condition: match self.condition {
                Condition::Predicate(predicate) => Condition::Predicate(predicate.converse()),
                other => other,
            },
            left: self.right,
            right: self.left,
            join_type: self.join_type.swap(),
            filter: self.filter.as_ref().map(JoinFilter::swap),
            columns: self.columns.into_iter().map(swap).collect(),
            schema: self.schema,
        }
    }

    pub(super) fn key(&self, side: JoinSide) -> JoinKey {
        if side == JoinSide::Left {
            self.left
        } else {
            self.right
        }
    }

    /// The geometries and search boxes of a batch of one side.
    pub(super) fn geometries(&self, side: JoinSide, batch: &RecordBatch) -> Result<Geometries> {
        let key = self.key(side);
        let reach = match key.reach {
            Reach::None => None,
            Reach::Constant(reach) => Some(vec![reach; batch.num_rows()]),
            Reach::Column(column) => {
                let values = batch.column(column).as_primitive::<Float64Type>();
                Some(
                    values
                        .iter()
                        .map(|reach| reach.unwrap_or(f64::NAN))
                        .collect(),
                )
            }
        };
        let column = batch.column(key.geometry).as_binary_view().clone();
        if self.condition.is_on_globe() {
            let boxes = Places::boxes(&column).map_err(bad_geometry)?;
            return Ok(Geometries::with_boxes(column, boxes));
        }
        let geometries = Geometries::new(column, reach).map_err(bad_geometry)?;
        Ok(match self.condition {
            Condition::Predicate(Predicate::Equals) => geometries.with_empties_meeting(),
            _ => geometries,
        })
    }
}

pub(super) fn bad_geometry(error: impl fmt::Display) -> DataFusionError {
    exec_datafusion_err!("a spatial join met a bad geometry: {error}")
}
