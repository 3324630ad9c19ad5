//! Every type that Parquet can hold survives the sort, the spill and the encodings.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::*;
use quadlake_layout::{Value, WriteError, WriteOptions, check_schema};

use crate::support::{buildings, options, rectangles, write};

const ROWS: usize = 3000;

fn flat_columns() -> Vec<ArrayRef> {
    use DataType::*;
    let numbers: Int32Array = (0..ROWS as i32)
        .map(|n| (n % 7 != 0).then_some(n % 100))
        .collect();
    let zone = Some("Pacific/Auckland".into());
    let by_way_of_int64 = [
        Boolean,
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Float32,
        Float64,
        Decimal32(5, 1),
        Decimal64(12, 2),
        Decimal128(15, 5),
        Decimal128(38, 9),
        Decimal256(60, 3),
        Date64,
        Time64(TimeUnit::Nanosecond),
        Duration(TimeUnit::Second),
        Timestamp(TimeUnit::Second, None),
        Timestamp(TimeUnit::Nanosecond, zone),
    ];
    let by_way_of_text = [
        Utf8,
        LargeUtf8,
        Utf8View,
        Binary,
        LargeBinary,
        BinaryView,
        Dictionary(Box::new(Int8), Box::new(Utf8)),
        RunEndEncoded(
            Arc::new(Field::new("run_ends", Int32, false)),
            Arc::new(Field::new("values", Utf8, true)),
        ),
    ];
    let direct = [
        Date32,
        Time32(TimeUnit::Millisecond),
        Interval(IntervalUnit::YearMonth),
    ];
    let (wide, text) = (
        cast(&numbers, &Int64).unwrap(),
        cast(&numbers, &Utf8).unwrap(),
    );
    let fixed = (0..ROWS as u16).map(u16::to_le_bytes);
    let mut columns: Vec<ArrayRef> = vec![
        Arc::new(NullArray::new(ROWS)),
        Arc::new(FixedSizeBinaryArray::try_from_iter(fixed).unwrap()),
    ];
    columns.extend(by_way_of_int64.iter().map(|to| cast(&wide, to).unwrap()));
    columns.extend(by_way_of_text.iter().map(|to| cast(&text, to).unwrap()));
    columns.extend(direct.iter().map(|to| cast(&numbers, to).unwrap()));
    columns
}

fn nested_columns() -> Vec<ArrayRef> {
    let field =
        |name, array: &ArrayRef| Arc::new(Field::new(name, array.data_type().clone(), true));
    let nulls = Some(NullBuffer::from_iter((0..ROWS).map(|row| row % 6 != 0)));
    let offsets = OffsetBuffer::<i32>::from_lengths((0..ROWS).map(|row| row % 3));
    let keys: ArrayRef = Arc::new(Int32Array::from_iter_values(0..ROWS as i32));
    let views: ArrayRef = Arc::new(StringViewArray::from_iter_values(
        (0..ROWS).map(|n| format!("a long enough text {n}")),
    ));
    let members = vec![
        Arc::new(Field::new("key", DataType::Int32, false)),
        field("value", &views),
    ];
    let entries = StructArray::new(members.into(), vec![keys, views.clone()], None);
    let pairs: ArrayRef = Arc::new(entries.clone());
    let list: ArrayRef = Arc::new(ListArray::new(
        field("item", &pairs),
        offsets.clone(),
        pairs.clone(),
        nulls.clone(),
    ));
    let entries_field = Arc::new(Field::new("entries", pairs.data_type().clone(), false));
    vec![
        Arc::new(MapArray::new(
            entries_field,
            offsets,
            entries,
            nulls.clone(),
            false,
        )),
        Arc::new(FixedSizeListArray::new(
            field("item", &views),
            1,
            views,
            None,
        )),
        Arc::new(StructArray::new(
            vec![field("list", &list)].into(),
            vec![list.clone()],
            nulls,
        )),
        cast(&list, &DataType::LargeList(field("item", &pairs))).unwrap(),
        cast(&list, &DataType::ListView(field("item", &pairs))).unwrap(),
        list,
    ]
}

#[tokio::test]
async fn every_type_survives() {
    let base = rectangles(&buildings(ROWS));
    let (mut fields, mut columns) = (base.schema().fields().to_vec(), base.columns().to_vec());
    for column in flat_columns().into_iter().chain(nested_columns()) {
        let name = format!("column {}", fields.len());
        fields.push(Arc::new(Field::new(name, column.data_type().clone(), true)));
        columns.push(column);
    }
    let table = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).unwrap();
    for memory in [1 << 30, 1 << 20] {
        let written = write(&table, options(1200, memory)).await;
        let order = UInt64Array::from_iter_values(written.ids().into_iter().map(|id| id as u64));
        for (found, column) in written.rows.columns().iter().zip(table.columns()) {
            let expected = cast(&take(column, &order, None).unwrap(), found.data_type()).unwrap();
            assert!(found == &expected, "{} differs", column.data_type());
            let is_encoded = ["View", "Dictionary", "RunEnd"]
                .map(|name| column.data_type().to_string().contains(name));
            assert!(is_encoded.contains(&true) || found.data_type() == column.data_type());
        }
    }
}

#[test]
fn other_types_are_refused_by_column_name() {
    let members = UnionFields::try_new([0], [Field::new("a", DataType::Int32, true)]).unwrap();
    let union = DataType::Union(members, UnionMode::Dense);
    for data_type in [
        DataType::new_list(union.clone(), true),
        union,
        DataType::Struct(Fields::empty()),
        DataType::Decimal128(5, -2),
    ] {
        let error =
            check_schema(&Schema::new(vec![Field::new("odd", data_type, true)])).unwrap_err();
        assert!(
            matches!(&error, WriteError::UnsupportedType { column, .. } if column == "odd"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn summaries_bound_the_values() {
    let integers = |low: i128, high: i128| Some((Value::Integer(low), Value::Integer(high)));
    let decimals = Decimal128Array::from(vec![-(1 << 70), 5])
        .with_precision_and_scale(25, 2)
        .unwrap();
    let cases: Vec<(ArrayRef, _)> = vec![
        (
            Arc::new(Int8Array::from(vec![Some(-3), None])),
            integers(-3, -3),
        ),
        (
            Arc::new(UInt32Array::from(vec![u32::MAX, 1])),
            integers(1, u32::MAX.into()),
        ),
        (
            Arc::new(UInt64Array::from(vec![u64::MAX, 1])),
            integers(1, u64::MAX.into()),
        ),
        (Arc::new(decimals), integers(-(1 << 70), 5)),
        (
            Arc::new(Float32Array::from(vec![2.5, -1.0])),
            Some((Value::Float(-1.0), Value::Float(2.5))),
        ),
        (Arc::new(Float64Array::from(vec![1.0, f64::NAN])), None),
        (
            Arc::new(StringArray::from(vec!["é", "a"])),
            Some((Value::Text("a".into()), Value::Text("é".into()))),
        ),
        (Arc::new(Int32Array::new_null(2)), None),
    ];
    for (column, expected) in cases {
        let table = RecordBatch::try_from_iter([("value", column.clone())]).unwrap();
        let written = write(&table, WriteOptions::default()).await;
        let summary = &written.groups().next().unwrap().columns[0];
        assert_eq!(summary.range, expected, "{}", column.data_type());
        assert_eq!(summary.null_count, column.null_count() as u64);
    }
}
