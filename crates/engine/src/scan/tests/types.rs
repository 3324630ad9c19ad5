//! Columns of every layout come back as they were written, whichever pages are read.

use arrow::array::{
    Array, BooleanArray, Int64Builder, ListArray, MapBuilder, NullArray, StringArray,
    StringBuilder, StructArray,
};
use arrow::compute::{cast, concat_batches, filter};
use arrow::datatypes::{DataType, TimeUnit};
use rand::prelude::*;

use super::*;
use crate::catalog::Tables;

const ROWS: i64 = 96;

fn rows() -> RecordBatch {
    use DataType::*;
    let numbers: Int64Array = (0..ROWS).map(|i| (i % 5 != 0).then_some(i)).collect();
    let list = |i| (i % 7 != 0).then(|| (0..i % 4).map(move |j| (j != 1).then_some(i)));
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>((0..ROWS).map(list));
    // Long enough for their pages to be cut before those of their neighbour.
    let long: StringArray = (0..ROWS)
        .map(|i| Some(format!("{i:02}").repeat(30_000)))
        .collect();
    let members = [column("list", lists.clone()), column("long", long)];
    let structs = StructArray::from(members.map(|(f, array)| (Arc::new(f), array)).to_vec());
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int64Builder::new());
    for i in 0..ROWS {
        for j in 0..i % 3 {
            maps.keys().append_value(j.to_string());
            maps.values().append_value(i);
        }
        maps.append(true).unwrap();
    }
    let large_lists = LargeList(Arc::new(Field::new_list_field(Int64, true)));
    let mut columns = vec![
        column("id", Int64Array::from_iter_values(0..ROWS)),
        column("large_lists", cast(&lists, &large_lists).unwrap()),
        column("lists", lists),
        column("structs", structs),
        column("maps", maps.finish()),
        column("nulls", NullArray::new(ROWS as usize)),
    ];
    for data_type in [
        Int8,
        UInt64,
        Float16,
        Utf8,
        LargeUtf8,
        Binary,
        Date64,
        Decimal128(9, 2),
        Decimal256(50, 2),
        Duration(TimeUnit::Second),
        Timestamp(TimeUnit::Second, Some("Europe/Oslo".into())),
        Dictionary(Box::new(Int32), Box::new(Utf8)),
    ] {
        columns.push(column(
            &data_type.to_string(),
            cast(&numbers, &data_type).unwrap(),
        ));
    }
    batch(columns)
}

#[tokio::test]
async fn any_pages_of_any_type_read_back() {
    let (warehouse, rows) = (TestWarehouse::new().await, rows());
    let cached = warehouse.append("t", &rows, 48).await;
    let uncached = Tables::new(warehouse.catalog.clone(), Arc::clone(&warehouse.store), 0);
    let uncached = uncached.table("t").await.unwrap().unwrap();
    let rng = &mut StdRng::seed_from_u64(0);
    for context in [context(cached), context(uncached)] {
        for count in [1, 2, 3, 5, 8, 2, 90] {
            let wanted = (0..ROWS).choose_multiple(rng, count);
            let list: Vec<_> = wanted.iter().map(i64::to_string).collect();
            let sql = format!(
                "SELECT * FROM t WHERE id IN ({}) ORDER BY id",
                list.join(",")
            );
            let found = context.sql(&sql).await.unwrap().collect().await.unwrap();
            let found = concat_batches(&found[0].schema(), &found).unwrap();
            let mask: BooleanArray = (0..ROWS).map(|id| Some(wanted.contains(&id))).collect();
            for (found, written) in found.columns().iter().zip(rows.columns()) {
                let found = cast(found, written.data_type()).unwrap();
                assert!(
                    found == filter(written, &mask).unwrap(),
                    "{}",
                    written.data_type()
                );
            }
        }
    }
}
