//! The first values of each float column of a file or table.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{Array, ArrayRef, AsArray, Float64Array, RecordBatch};
use arrow::compute::{concat, filter, is_not_null};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use quadlake_formats::{ReadOptions, find_column, table_schema};
use quadlake_geometry::field::{WkbArray, is_geometry};
use quadlake_geometry::wkb;
use quadlake_rpc::validate_table_name;

use crate::commands::convert::open_files;
use crate::flight_sql::Rows;
use crate::services::Connection;
use crate::settings::Settings;

/// Up to `limit` values, none of them null, from the first `limit` rows. A geometry gives its x and
/// its y, and a struct its members.
pub async fn float_columns(
    settings: &Settings,
    source: &str,
    names: &[String],
    limit: usize,
) -> Result<Vec<(String, ArrayRef)>> {
    let (schema, mut batches) = open(settings, source, limit).await?;
    let named = names
        .iter()
        .map(|name| Ok(find_column(&schema, name)?.name()));
    let named: Vec<_> = named.collect::<Result<_>>()?;
    let (mut columns, mut rows): (Vec<(String, Vec<ArrayRef>)>, _) = (Vec::new(), 0);
    while rows < limit
        && let Some(batch) = batches.try_next().await?
    {
        rows += batch.num_rows();
        let mut found = Vec::new();
        for (field, column) in schema.fields().iter().zip(batch.columns()) {
            if named.is_empty() || named.contains(&field.name()) {
                add_floats(field.name(), field, column, &mut found)?;
            }
        }
        columns.resize_with(found.len(), Default::default);
        for ((name, pieces), (own_name, values)) in columns.iter_mut().zip(found) {
            let room = limit - pieces.iter().map(|piece| piece.len()).sum::<usize>();
            *name = own_name;
            pieces.extend((room > 0).then(|| values.slice(0, room.min(values.len()))));
        }
    }
    let join = |(name, pieces): (String, Vec<ArrayRef>)| {
        Ok((
            name,
            concat(&Vec::from_iter(pieces.iter().map(AsRef::as_ref)))?,
        ))
    };
    let mut columns = columns.into_iter().map(join).collect::<Result<Vec<_>>>()?;
    columns.retain(|(_, values)| !values.is_empty());
    Ok(columns)
}

async fn open(
    settings: &Settings,
    source: &str,
    limit: usize,
) -> Result<(SchemaRef, BoxStream<'static, Result<RecordBatch>>)> {
    if Path::new(source).is_file() || validate_table_name(source).is_err() {
        let dataset = open_files(&[source.into()], &ReadOptions::default()).await?;
        let schema: Arc<Schema> = table_schema(dataset.schema()).into();
        return Ok((schema.clone(), dataset.select(&schema)?.err_into().boxed()));
    }
    let service = Connection::for_reading(settings).await?.query()?;
    let rows = Rows::of(
        &service,
        &format!("SELECT * FROM \"{source}\" LIMIT {limit}"),
    )
    .await?;
    let schema = rows.schema.clone();
    let batches = stream::try_unfold((rows, service), async |(mut rows, service)| {
        Ok(rows.next().await?.map(|batch| (batch, (rows, service))))
    });
    Ok((schema, batches.boxed()))
}

fn add_floats(
    name: &str,
    field: &Field,
    column: &ArrayRef,
    found: &mut Vec<(String, ArrayRef)>,
) -> Result<()> {
    let present = || filter(column, &is_not_null(column)?);
    match field.data_type() {
        DataType::Float32 | DataType::Float64 => found.push((name.into(), present()?)),
        DataType::Struct(members) => {
            for (member, values) in members.iter().zip(present()?.as_struct().columns()) {
                add_floats(&format!("{name}.{}", member.name()), member, values, found)?;
            }
        }
        _ if is_geometry(field) => {
            let mut vertices = Vec::new();
            for bytes in WkbArray::new(column)?.iter().flatten() {
                wkb::walk(bytes, |_, own| own.append_to(&mut vertices))?;
            }
            let xs = Float64Array::from_iter_values(vertices.iter().map(|vertex| vertex.x));
            let ys = Float64Array::from_iter_values(vertices.iter().map(|vertex| vertex.y));
            found.push((format!("{name}.x"), Arc::new(xs)));
            found.push((format!("{name}.y"), Arc::new(ys)));
        }
        _ => {}
    }
    Ok(())
}
