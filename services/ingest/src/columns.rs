//! How the columns of an input and those of its table come together.

use std::sync::Arc;

use arrow::array::{RecordBatch, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use quadlake_formats::{Conformer, table_schema};
use quadlake_geometry::field::is_geometry;
use quadlake_rpc::widens;

use crate::failure::{Failure, Result};

/// The columns to read an input as, and those that the table has afterwards.
pub(crate) struct Columns {
    pub read: SchemaRef,
    pub table: SchemaRef,
}

impl Columns {
    pub fn of_new_table(input: &Schema) -> Self {
        let read = Arc::new(table_schema(input));
        let table = Arc::clone(&read);
        Self { read, table }
    }

    /// The input may add, omit, reorder and widen columns. One that differs in another way is to be
    /// read as the table's, which then fails and names it.
    pub fn of_append(input: &Schema, table: &Schema, name: &str) -> Result<Self> {
        let mut fields = table.fields().to_vec();
        let mut read = Vec::new();
        for (own, as_new) in input.fields().iter().zip(table_schema(input).fields()) {
            let Some((position, old)) = table.fields().find(own.name()) else {
                refuse_near_miss(own, table, name)?;
                fields.push(as_new.clone());
                read.push(as_new.clone());
                continue;
            };
            // Text files have no types of their own, and take the table's where their values fit.
            let alone = Schema::new_with_metadata([own.clone()], input.metadata().clone());
            if own == old
                || Conformer::new(&alone, Arc::new(Schema::new([old.clone()])), name).is_ok()
            {
                read.push(old.clone());
            } else if widens(old.data_type(), own.data_type()) {
                fields[position] = widened(old, as_new);
                read.push(fields[position].clone());
            } else if widens(own.data_type(), old.data_type()) {
                read.push(own.clone());
            } else {
                read.push(old.clone());
            }
        }
        if fields.len() == table.fields().len() + read.len() {
            let first = read.first().map_or("", |field| field.name());
            return Err(Failure::invalid(format!(
                "table {name:?} has no column {first:?}, nor any other column of the input"
            )));
        }
        Ok(Self {
            read: Arc::new(Schema::new(read)),
            table: Arc::new(Schema::new(fields)),
        })
    }
}

fn widened(old: &FieldRef, new: &FieldRef) -> FieldRef {
    match old.data_type() {
        DataType::Null => new.clone(),
        _ => Arc::new(Field::clone(old).with_data_type(new.data_type().clone())),
    }
}

/// A column that is new only by its spelling is far more often a slip than a wish.
fn refuse_near_miss(own: &Field, table: &Schema, name: &str) -> Result<()> {
    let folded = own.name().to_lowercase();
    match (table.fields().iter()).find(|old| old.name().to_lowercase() == folded) {
        None => Ok(()),
        Some(old) => Err(Failure::invalid(format!(
            "column {:?}: table {name:?} spells it {:?}",
            own.name(),
            old.name()
        ))),
    }
}

/// Rows that have their geometry under another name than the table would lose their place in it.
pub(crate) fn refuse_renamed_geometry(columns: &Columns, old: &Schema, name: &str) -> Result<()> {
    let geometry_lacking_from = |from: &Schema, other: &Schema| {
        let mut geometries = from.fields().iter().filter(|field| is_geometry(field));
        let lacking = geometries.find(|field| other.fields().find(field.name()).is_none());
        lacking.map(|field| field.name().clone())
    };
    let added = geometry_lacking_from(&columns.read, old);
    match added.zip(geometry_lacking_from(old, &columns.read)) {
        None => Ok(()),
        Some((added, omitted)) => Err(Failure::invalid(format!(
            "column {added:?}: table {name:?} has no such geometry, but has {omitted:?}, which the \
             input lacks; rename one of them"
        ))),
    }
}

/// A batch that was read, in the columns of the table.
pub(crate) fn complete(batch: &RecordBatch, table: &SchemaRef) -> Result<RecordBatch> {
    let column = |field: &FieldRef| match batch.column_by_name(field.name()) {
        Some(column) if column.data_type() == field.data_type() => Ok(column.clone()),
        Some(narrower) => cast(narrower, field.data_type()),
        None => Ok(new_null_array(field.data_type(), batch.num_rows())),
    };
    let columns = table.fields().iter().map(column);
    let columns = columns.collect::<std::result::Result<_, _>>()?;
    Ok(RecordBatch::try_new(Arc::clone(table), columns)?)
}
