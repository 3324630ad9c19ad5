//! These chunks against those of Parquet's own writer.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, Int32Array, Int64Array, ListArray, MapBuilder, RecordBatch, StringArray,
    StringBuilder, TimestampMillisecondArray,
};
use arrow::datatypes::Int64Type;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::PageIndexPolicy;
use parquet::file::page_index::column_index::{ColumnIndexIterators, ColumnIndexMetaData};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use rand::prelude::*;

use crate::write::Codec;

const PAGE_ROWS: usize = 100;

/// Runs of all lengths, of a few or of many values, which may rise.
fn numbers(random: &mut StdRng, count: usize) -> Vec<i64> {
    let (most, stays) = (1 << random.random_range(0..14), random.random::<f64>());
    let mut last = 0;
    let mut numbers = Vec::from_iter((0..count).map(|_| {
        if !random.random_bool(stays) {
            last = random.random_range(0..most) - most / 2;
        }
        last
    }));
    if random.random_bool(0.2) {
        numbers.sort_unstable();
    }
    numbers
}

fn any_column(random: &mut StdRng, kind: usize, rows: usize) -> ArrayRef {
    let own = numbers(random, rows).into_iter();
    let mut items = numbers(random, 20 * rows).into_iter();
    let mut list = |len: i64| Vec::from_iter(items.by_ref().take(len.rem_euclid(20) as usize));
    match kind {
        0 => Arc::new(Int32Array::from_iter_values(own.map(|own| own as i32))),
        1 => Arc::new(Int64Array::from_iter_values(own.map(|own| own << 40))),
        2 => Arc::new(TimestampMillisecondArray::from_iter_values(own)),
        3 => {
            let lists = own.map(|len| Some(list(len).into_iter().map(Some)));
            Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists))
        }
        4 => Arc::new(StringArray::from_iter_values(
            own.map(|own| format!("é{own}")),
        )),
        _ => {
            let mut maps = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
            for len in own {
                for (key, value) in list(len).into_iter().enumerate() {
                    maps.keys().append_value(key.to_string());
                    maps.values()
                        .append_value("v".repeat(value.rem_euclid(90) as usize));
                }
                maps.append(true).unwrap();
            }
            Arc::new(maps.finish())
        }
    }
}

/// `None` if a leaf is left to the library.
fn written_here(batch: &RecordBatch, properties: WriterProperties) -> Option<Vec<u8>> {
    let schema = ArrowSchemaConverter::new()
        .convert(batch.schema_ref())
        .unwrap();
    let field = batch.schema_ref().field(0);
    let chunks = super::encode(field, batch.column(0), schema.columns(), &properties).unwrap();
    let mut file =
        SerializedFileWriter::new(Vec::new(), schema.root_schema_ptr(), properties.into()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for chunk in chunks {
        chunk?.append_to(&mut group).unwrap();
    }
    group.close().unwrap();
    Some(file.into_inner().unwrap())
}

fn open(file: Vec<u8>, batch: &RecordBatch) -> ParquetRecordBatchReaderBuilder<Bytes> {
    let options = ArrowReaderOptions::new()
        .with_page_index_policy(PageIndexPolicy::Required)
        .with_schema(batch.schema());
    ParquetRecordBatchReaderBuilder::try_new_with_options(file.into(), options).unwrap()
}

fn bounds(file: &ParquetRecordBatchReaderBuilder<Bytes>) -> String {
    fn of_pages<T: ColumnIndexIterators<Item: std::fmt::Debug>>(
        index: &ColumnIndexMetaData,
    ) -> String {
        let ranges = T::min_values_iter(index).zip(T::max_values_iter(index));
        format!(
            "{:?} {:?}",
            Vec::from_iter(ranges),
            index.get_boundary_order()
        )
    }
    let index = &file.metadata().column_index().unwrap()[0][0];
    let pages = match index {
        ColumnIndexMetaData::INT32(_) => of_pages::<i32>(index),
        ColumnIndexMetaData::INT64(_) => of_pages::<i64>(index),
        _ => of_pages::<parquet::data_type::ByteArray>(index),
    };
    format!(
        "{pages} {:?}",
        file.metadata().row_group(0).column(0).statistics()
    )
}

#[test]
fn values_and_bounds_are_those_of_parquets_own_writer() {
    let (mut random, mut compared) = (StdRng::seed_from_u64(1), [0; 6]);
    for case in 0..300 {
        let (kind, rows) = (case % 6, random.random_range(1..900));
        let column = any_column(&mut random, kind, rows + 3).slice(2, rows);
        let batch =
            RecordBatch::try_from_iter_with_nullable([("c", column, random.random())]).unwrap();
        let properties = WriterProperties::builder()
            .set_data_page_row_count_limit(PAGE_ROWS)
            .set_write_batch_size(PAGE_ROWS)
            .set_encoding(Encoding::PLAIN)
            .set_dictionary_enabled(kind > 3 || random.random())
            .set_compression(
                *[Compression::UNCOMPRESSED, Codec::default().0]
                    .choose(&mut random)
                    .unwrap(),
            )
            .build();
        let Some(file) = written_here(&batch, properties.clone()) else {
            continue;
        };
        compared[kind] += 1;
        if !batch.column(0).data_type().is_nested() {
            let mut library =
                ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
            library.write(&batch).unwrap();
            let expected = open(library.into_inner().unwrap(), &batch);
            assert_eq!(bounds(&open(file.clone(), &batch)), bounds(&expected));
        }
        for start in [0, random.random_range(0..rows)] {
            let wanted = RowSelection::from_consecutive_ranges(std::iter::once(start..rows), rows);
            let mut read = open(file.clone(), &batch)
                .with_row_selection(wanted)
                .build()
                .unwrap();
            assert_eq!(
                read.next().unwrap().unwrap(),
                batch.slice(start, rows - start)
            );
        }
    }
    assert!(compared.iter().all(|&count| count > 30), "{compared:?}");
}

#[test]
fn nulls_long_bounds_and_full_dictionaries_are_left_to_the_library() {
    let columns: [ArrayRef; 3] = [
        Arc::new(Int64Array::from(vec![Some(1), None])),
        Arc::new(StringArray::from(vec!["a".repeat(65)])),
        Arc::new(Int32Array::from_iter_values(0..70_000)),
    ];
    for column in columns {
        let batch = RecordBatch::try_from_iter([("c", column)]).unwrap();
        assert!(written_here(&batch, WriterProperties::new()).is_none());
    }
}
