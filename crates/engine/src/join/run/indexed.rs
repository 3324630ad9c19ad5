//! Left rows in memory, ready to be searched.

use std::cmp::Ordering;

use arrow::array::{AsArray, RecordBatch, make_comparator};
use arrow::compute::SortOptions;
use datafusion::common::Result;
use quadlake_functions::{OnGlobe, Places};
use quadlake_geometry::join::{
    Geometries, Metric, Neighbours, Pairs, Planar, Probes, ShapeIndex, TieBreak,
};

use crate::join::spec::bad_geometry;
use crate::join::{JoinSpec, spill};

/// Gives about so many more pairs, or `None` once all are found.
pub type Search<'a> = Box<dyn FnMut(usize) -> Result<Option<Pairs>> + Send + 'a>;

/// Left rows in memory: all of them, or those that a part of the right side can reach.
#[derive(Debug)]
pub struct Indexed {
    pub batch: RecordBatch,
    pub index: ShapeIndex,
    /// The same rows on the globe, for a search in metres.
    places: Option<Places>,
    /// Each row's number among all left rows, where these are only some.
    row_numbers: Option<Vec<usize>>,
}

impl Indexed {
    pub fn new(
        spec: &JoinSpec,
        batch: RecordBatch,
        geometries: Geometries,
        row_numbers: Option<Vec<usize>>,
    ) -> Self {
        let column = batch.column(spec.left.geometry).as_binary_view();
        Self {
            index: ShapeIndex::new(geometries),
            places: (spec.condition.is_on_globe()).then(|| Places::new(column.clone())),
            batch,
            row_numbers,
        }
    }

    /// Looks for the `k` rows that are nearest to each probe.
    pub fn neighbours<'a>(&'a self, spec: &JoinSpec, probes: &'a Probes, k: usize) -> Search<'a> {
        fn boxed<'a, M>(mut search: Neighbours<'a, M>) -> Search<'a>
        where
            M: Metric<Parsed: Send> + Send + 'a,
        {
            Box::new(move |limit| search.next_pairs(limit).map_err(bad_geometry))
        }
        let (index, ties) = (&self.index, self.tie_break(spec));
        match &self.places {
            None => boxed(Neighbours::new(index, probes, k, Planar::new(index), ties)),
            Some(places) => boxed(Neighbours::new(
                index,
                probes,
                k,
                OnGlobe::new(places),
                ties,
            )),
        }
    }

    pub fn row_number(&self, row: u32) -> usize {
        self.row_numbers
            .as_ref()
            .map_or(row as usize, |numbers| numbers[row as usize])
    }

    /// Orders rows by their values, geometry first: the order in which they arrived differs from
    /// run to run.
    fn tie_break(&self, spec: &JoinSpec) -> Box<TieBreak> {
        let columns = [self.batch.column(spec.left.geometry)]
            .into_iter()
            .chain(self.batch.columns());
        let comparators: Vec<_> = columns
            .filter_map(|column| make_comparator(column, column, SortOptions::default()).ok())
            .collect();
        Box::new(move |a, b| {
            let mut orders = comparators
                .iter()
                .map(|compare| compare(a as usize, b as usize));
            orders
                .find(|order| order.is_ne())
                .unwrap_or(Ordering::Equal)
        })
    }
}

/// What left rows weigh once every one has its box, its place in the tree and its indexed shape.
pub fn memory_to_index(spec: &JoinSpec, batch: &RecordBatch) -> usize {
    const BYTES_PER_ROW: usize = 128;
    let wkb = batch
        .column(spec.left.geometry)
        .as_binary_view()
        .total_buffer_bytes_used();
    let shapes = if spec.condition.is_on_globe() {
        5 * wkb
    } else {
        wkb + wkb / 2
    };
    spill::bytes_used(batch) + shapes + BYTES_PER_ROW * batch.num_rows()
}
