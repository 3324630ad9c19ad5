//! One snapshot of a table, and the planning of its scans.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{DFSchema, Result, Statistics, plan_datafusion_err, plan_err};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::create_physical_expr;
use datafusion::physical_plan::ExecutionPlan;
use quadlake_geometry::Bbox;
use quadlake_geometry::field::is_geometry;
use quadlake_layout::read::Reader;
use quadlake_rpc::{FILE_COLUMN, POSITION_COLUMN, v1};

use super::external;
use super::file_index::FileIndex;
use super::lookup::Lookup;
use super::row_groups::{RowGroupCache, with_addresses};
use crate::prune::{Filter, Stats, Verdict};
use crate::scan::{ScanExec, Source, amount};

/// A table as of one commit.
pub struct Table {
    summary: v1::Table,
    source: Arc<Source>,
    files: FileIndex,
    row_groups: Arc<RowGroupCache>,
}

/// The columns as scans return them. Views point into decoded pages, where offsets need a copy.
pub(super) fn scan_schema(table: &v1::Table) -> Result<SchemaRef> {
    let stored = table.arrow_schema().map_err(external)?;
    let viewed = |field: &FieldRef| {
        let data_type = match field.data_type() {
            _ if is_geometry(field) => DataType::BinaryView,
            DataType::Binary => DataType::BinaryView,
            DataType::Utf8 => DataType::Utf8View,
            other => other.clone(),
        };
        field.as_ref().clone().with_data_type(data_type)
    };
    let fields: Vec<_> = stored.fields().iter().map(viewed).collect();
    Ok(Arc::new(Schema::new(fields)))
}

impl Table {
    pub(super) fn new(
        summary: v1::Table,
        schema: SchemaRef,
        files: FileIndex,
        row_groups: Arc<RowGroupCache>,
        reader: Arc<Reader>,
    ) -> Self {
        let name = summary.name.clone();
        let source = Arc::new(Source {
            name,
            schema,
            reader,
        });
        Self {
            summary,
            source,
            files,
            row_groups,
        }
    }

    /// The same rows with two more columns, by which an update or a delete names them.
    pub(crate) fn with_addresses(&self) -> Self {
        let Source { schema, reader, .. } = self.source.as_ref();
        let address = |name| Arc::new(Field::new(name, DataType::UInt64, true));
        let mut fields = schema.fields().to_vec();
        fields.extend([FILE_COLUMN, POSITION_COLUMN].map(address));
        let (files, row_groups) = (self.files.clone(), Arc::clone(&self.row_groups));
        let schema = Arc::new(Schema::new(fields));
        Self::new(
            self.summary.clone(),
            schema,
            files,
            row_groups,
            Arc::clone(reader),
        )
    }

    /// The commit that gave the table this state.
    pub fn snapshot(&self) -> u64 {
        self.summary.snapshot
    }

    /// The box of all the geometries in a column, if the catalog knows it exactly.
    pub(crate) fn extent(&self, column: usize) -> Option<Bbox> {
        let mut files = self.files.search(None).into_iter();
        files.try_fold(Bbox::EMPTY, |extent, file| {
            let bbox = Stats::of_file(file).boxes(column)?.bbox;
            // A file that was adopted in place has loose boxes, and counts every row as empty.
            let is_exact = file.columns[column].geometry.as_ref()?.empty_count == 0;
            let is_bounded = bbox.is_empty() || (bbox.width() + bbox.height()).is_finite();
            (is_exact && is_bounded).then(|| extent.union(&bbox))
        })
    }

    /// Plans, without SQL, a scan of the rows whose geometry intersects a box. That geometry is
    /// the one that the table is sorted by, or else its first.
    pub async fn window(
        &self,
        bbox: Bbox,
        columns: Option<&[String]>,
        partitions: usize,
    ) -> Result<Arc<ScanExec>> {
        let Source { name, schema, .. } = self.source.as_ref();
        let sides = [bbox.xmin, bbox.ymin, bbox.xmax, bbox.ymax];
        if bbox.is_empty() || !sides.iter().all(|side| side.is_finite()) {
            return plan_err!("a bbox is [xmin, ymin, xmax, ymax], finite and with min <= max");
        }
        let sorted_by = self.summary.sort_by.as_ref();
        let sorted_by = sorted_by.and_then(|name| schema.fields().find(name));
        let (geometry, _) = (sorted_by
            .into_iter()
            .chain(schema.fields().iter().enumerate()))
        .find(|(_, field)| is_geometry(field))
        .ok_or_else(|| plan_datafusion_err!("table {name:?} has no geometry column"))?;
        let position = |column: &String| {
            let found = schema.fields().find(column).map(|(position, _)| position);
            found.ok_or_else(|| plan_datafusion_err!("table {name:?} has no column {column:?}"))
        };
        let projection = match columns {
            Some(columns) => Some(columns.iter().map(position).collect::<Result<_>>()?),
            None => None,
        };
        let filter = Filter::window(schema, geometry, &bbox)?;
        let scan = self
            .plan(projection, filter, None, None, partitions)
            .await?;
        Ok(Arc::new(scan))
    }

    /// Prunes files and row groups. `enough` rows, if given, are all that an unfiltered scan needs.
    async fn plan(
        &self,
        projection: Option<Vec<usize>>,
        filter: Filter,
        lookup: Option<Lookup>,
        enough: Option<usize>,
        partitions: usize,
    ) -> Result<ScanExec> {
        let condition = filter.condition();
        let possible = |stats| condition.verdict(stats) != Verdict::None;
        let mut files = self.files.search(condition.window());
        files.retain(|file| possible(Stats::of_file(file)));
        keep_enough(&mut files, enough, |file| file.rows);

        let mut loaded = self
            .row_groups
            .load(&files, self.summary.schema_id())
            .await?;
        if self
            .source
            .schema
            .fields()
            .last()
            .is_some_and(|last| last.name() == POSITION_COLUMN)
        {
            loaded = (files
                .iter()
                .zip(&loaded)
                .map(|(f, groups)| with_addresses(f, groups)))
            .collect();
        }
        let groups = loaded.iter().flat_map(|groups| groups.iter());
        let mut groups = groups
            .filter(|group| possible(group.stats()))
            .cloned()
            .collect();
        if let Some(lookup) = lookup {
            groups = lookup.prune(&self.source.reader, groups).await?;
        }
        keep_enough(&mut groups, enough, |group| group.summary.rows);

        let kept = amount(&groups);
        let pruned = v1::ScanAmount {
            files: self.summary.files.saturating_sub(kept.files),
            row_groups: self.summary.row_groups.saturating_sub(kept.row_groups),
            bytes: self.summary.bytes.saturating_sub(kept.bytes),
        };
        let all_columns = || (0..self.source.schema.fields().len()).collect();
        let projection = projection.unwrap_or_else(all_columns);
        let source = Arc::clone(&self.source);
        ScanExec::new(source, projection, filter, groups, pruned, partitions)
    }
}

fn keep_enough<T>(items: &mut Vec<T>, enough: Option<usize>, rows: impl Fn(&T) -> u64) {
    let Some(enough) = enough else { return };
    let mut kept = 0;
    items.retain(|item| {
        let needed = kept < enough as u64;
        kept += rows(item);
        needed
    });
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Table({:?}@{})", self.source.name, self.snapshot())
    }
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.source.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        let rows = Precision::Exact(self.summary.rows as usize);
        Some(Statistics::new_unknown(&self.source.schema).with_num_rows(rows))
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match filter.contains_outer() {
            true => TableProviderFilterPushDown::Unsupported,
            false => TableProviderFilterPushDown::Exact,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = DFSchema::try_from(self.schema())?;
        let context = PhysicalPlanningContext::default();
        let physical =
            |filter| create_physical_expr(filter, &schema, session.execution_props(), &context);
        let exprs = filters.iter().map(physical).collect::<Result<_>>()?;
        let filter = Filter::new(&self.source.schema, exprs)?;
        let enough = limit.filter(|_| filters.is_empty());
        let partitions = session.config().target_partitions();
        let key = (self.summary.key()).and_then(|key| self.source.schema.field_with_name(key).ok());
        let lookup = key.and_then(|key| Lookup::of(key, filters));
        let scan = self.plan(projection.cloned(), filter, lookup, enough, partitions);
        Ok(Arc::new(scan.await?))
    }
}
