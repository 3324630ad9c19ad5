use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, DictionaryArray, Int32Array, Int64Array, LargeStringArray, RecordBatch,
    StringArray,
};
use arrow::datatypes::Int8Type;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::data_type::{ByteArrayType, DataType, FixedLenByteArrayType, Int96Type};
use parquet::file::metadata::{KeyValue, ParquetMetaDataReader};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use quadlake_geometry::{Coord, wkb};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::support::*;

pub fn file(columns: Vec<(&str, ArrayRef)>, geo: Option<Value>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(100))
        .set_key_value_metadata(geo.map(|geo| vec![KeyValue::new("geo".into(), geo.to_string())]))
        .build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn point(x: f64) -> Vec<u8> {
    wkb::point_bytes(Coord { x, y: 2.0 }).to_vec()
}

fn binary(values: impl IntoIterator<Item = Vec<u8>>) -> ArrayRef {
    Arc::new(BinaryArray::from_iter_values(values))
}

fn big_endian_ewkb(srid: u32) -> Vec<u8> {
    let header = [0x2000_0001, srid].map(u32::to_be_bytes);
    [
        &[0],
        header.as_flattened(),
        [1.0, 2.0].map(f64::to_be_bytes).as_flattened(),
    ]
    .concat()
}

#[tokio::test]
async fn marked_columns_become_geometry() {
    let text = LargeStringArray::from(vec![Some("point z (1 2 3)"), Some(""), None]);
    let own = vec![
        ("WKT", Arc::new(text) as _),
        ("wkb", binary([1.0, 2.0, 3.0].map(point))),
    ];
    let folder = Folder::new();
    let path = folder.write("a.parquet", file(own, None));

    let batch = read(&path, &options(&[], None)).await.unwrap();
    assert_eq!(columns(&batch), ["WKT Utf8", "wkb Binary"]);
    let batch = read(&path, &options(&["wkt", "wkb"], Some("2263")))
        .await
        .unwrap();
    assert_eq!(
        columns(&batch),
        ["WKT geometry(EPSG:2263)", "wkb geometry(EPSG:2263)"]
    );
    assert_eq!(cells(&batch, "WKT"), ["POINT Z (1 2 3)", "NULL", "NULL"]);
    assert_fails(
        read(&path, &options(&["geom"], None)).await,
        &["\"geom\"", "WKT, wkb"],
    );
}

#[tokio::test]
async fn ewkb_becomes_iso_and_its_srid_the_crs() {
    let folder = Folder::new();
    let write = |srids: [u32; 2]| {
        folder.write(
            "a.parquet",
            file(vec![("g", binary(srids.map(big_endian_ewkb)))], None),
        )
    };
    let batch = read(&write([3857, 3857]), &options(&["g"], None))
        .await
        .unwrap();
    assert_eq!(columns(&batch), ["g geometry(EPSG:3857)"]);
    assert_eq!(batch.column(0), &binary([1.0, 1.0].map(point)));

    let mixed = read(&write([3857, 4326]), &options(&["g"], None)).await;
    assert_fails(mixed, &["row 2", "4326", "EPSG:3857"]);
}

#[tokio::test]
async fn an_absent_crs_is_wgs84_and_a_null_one_unknown() {
    let geo = json!({"columns": {"a": {}, "b": {"crs": null, "edges": "spherical"}}});
    let own = vec![("a", binary([point(1.0)])), ("b", binary([point(1.0)]))];
    let folder = Folder::new();
    let path = folder.write("a.parquet", file(own, Some(geo)));
    let batch = read(&path, &options(&[], None)).await.unwrap();
    assert_eq!(
        columns(&batch),
        ["a geometry(EPSG:4326)", "b geometry(spherical)"]
    );
    assert_fails(
        read(&path, &options(&[], Some("3857"))).await,
        &["\"a\"", "EPSG:4326", "EPSG:3857"],
    );
}

#[tokio::test]
async fn rows_keep_their_order_and_errors_their_row() {
    let mut values: Vec<_> = (0..1000).map(|x| point(x.into())).collect();
    let geo = json!({"columns": {"g": {"encoding": "WKB"}}});
    let good = file(vec![("g", binary(values.clone()))], Some(geo.clone()));
    let batch = read_content("a.parquet", good).await.unwrap();
    assert_eq!(batch.column(0), &binary(values.clone()));

    values[776].pop();
    let bad = read_content("bad.parquet", file(vec![("g", binary(values))], Some(geo))).await;
    assert_fails(
        bad,
        &["bad.parquet", "column \"g\"", "row 777", "invalid WKB"],
    );
}

#[tokio::test]
async fn files_must_agree_in_all_but_order_and_width() {
    let folder = Folder::new();
    let number = || ("n", Arc::new(Int32Array::from(vec![1])) as ArrayRef);
    let name = || ("name", Arc::new(StringArray::from(vec!["a"])) as ArrayRef);
    let coded: DictionaryArray<Int8Type> = ["b"].into_iter().collect();
    folder.write("1.parquet", file(vec![number(), name()], None));
    folder.write(
        "2.parquet",
        file(vec![("name", Arc::new(coded)), number()], None),
    );
    let batch = read(&folder.path(""), &options(&[], None)).await.unwrap();
    assert_eq!(cells(&batch, "name"), ["a", "b"]);

    for (own, column) in [
        (
            vec![("n", Arc::new(Int64Array::from(vec![1])) as _), name()],
            "\"n\": it is Int64, but Int32",
        ),
        (vec![number()], "\"name\": it is missing"),
        (vec![number(), name(), ("more", name().1)], "\"more\""),
    ] {
        folder.write("3.parquet", file(own, None));
        let result = read(&folder.path(""), &options(&[], None)).await;
        assert_fails(result, &["3.parquet", column, "1.parquet"]);
    }
}

#[tokio::test]
async fn a_damaged_file_is_read_or_named() {
    let whole = file(vec![("g", binary((0..150).map(|x| point(x.into()))))], None);
    let mut rng = StdRng::seed_from_u64(2);
    for _ in 0..100 {
        let mut damaged = whole.clone();
        damaged[rng.random_range(0..whole.len())] = rng.random();
        if let Err(error) = read_content("a.parquet", damaged).await {
            assert!(error.to_string().contains("a.parquet"), "{error}");
        }
        let cut = &whole[..rng.random_range(0..whole.len())];
        assert_fails(read_content("cut.parquet", cut).await, &["cut.parquet"]);
    }
}

#[tokio::test]
async fn other_formats_and_encodings_are_refused_by_name() {
    assert_fails(
        read_content("a.kml", "<kml/>").await,
        &["a.kml", "not supported", "ogr2ogr"],
    );
    let geo = json!({"columns": {"g": {"encoding": "curve"}}});
    let native = file(vec![("g", binary([point(1.0)]))], Some(geo));
    assert_fails(
        read_content("a.parquet", native).await,
        &["\"g\"", "\"curve\" is not supported"],
    );
}

/// A file with one required column, in Parquet's own terms.
fn raw_file<T: DataType>(message: &str, values: &[T::T]) -> Vec<u8> {
    let schema = Arc::new(parse_message_type(message).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.into_inner().unwrap()
}

#[tokio::test]
async fn int96_keeps_far_years_and_nanoseconds_at_any_depth() {
    const NESTED: &str = "message m { required group s { required int96 t; } }";
    let (far, fine) = (vec![0, 0, 5_373_484].into(), vec![7, 0, 2_440_588].into());
    for (value, text) in [
        (far, "9999-12-31T00:00:00"),
        (fine, "1970-01-01T00:00:00.000000007"),
    ] {
        let batch = read_content("a.parquet", raw_file::<Int96Type>(NESTED, &[value])).await;
        assert_eq!(
            cells(&batch.unwrap(), "s"),
            [format!(r#"{{"t":"{text}"}}"#)]
        );
    }
    let both = read_content("a.parquet", raw_file::<Int96Type>(NESTED, &[far, fine])).await;
    assert_fails(both, &["\"s\"", "nanoseconds", "1678"]);
}

#[tokio::test]
async fn intervals_uuids_and_json_survive_a_copy() {
    let interval = [14u32, 3, 1500].map(u32::to_le_bytes).concat();
    let fixed = |kind: &str, bytes: Vec<u8>| {
        let len = bytes.len();
        let message = format!(
            "message m {{ required group s {{ required fixed_len_byte_array({len}) v ({kind}); }} }}"
        );
        raw_file::<FixedLenByteArrayType>(&message, &[bytes.into()])
    };
    let json = "message m { required group s { required binary v (JSON); } }";
    for (content, expected) in [
        (
            fixed("INTERVAL", interval),
            "14 mons 3 days 1.500000000 secs",
        ),
        (
            fixed("UUID", (0..16).collect()),
            "00010203-0405-0607-0809-0a0b0c0d0e0f",
        ),
        (raw_file::<ByteArrayType>(json, &["[1]".into()]), "[1]"),
    ] {
        let folder = Folder::new();
        let batch = read_content("a.parquet", &content).await.unwrap();
        let copy = export(&folder, "b.parquet", &batch).await.unwrap();
        let again = read(&copy, &options(&[], None)).await.unwrap();
        assert_eq!(cells(&again, "s"), [format!(r#"{{"v":"{expected}"}}"#)]);
        let annotation = |content: Vec<u8>| {
            let footer = ParquetMetaDataReader::new()
                .parse_and_finish(&Bytes::from(content))
                .unwrap();
            let column = footer.file_metadata().schema_descr().column(0);
            (column.logical_type_ref().cloned(), column.converted_type())
        };
        assert_eq!(
            annotation(std::fs::read(copy).unwrap()),
            annotation(content)
        );
    }
}

#[tokio::test]
async fn a_crs_for_no_geometry_is_an_error() {
    let folder = Folder::new();
    let path = folder.write("a.parquet", file(vec![("g", binary([point(1.0)]))], None));
    assert_fails(
        read(&path, &options(&[], Some("4326"))).await,
        &["--crs needs a geometry"],
    );
}

#[tokio::test]
async fn geomesa_names_are_unescaped_and_its_changes_refused() {
    let names: ArrayRef = Arc::new(StringArray::from(vec!["FRA"]));
    let batch =
        RecordBatch::try_from_iter([("GID_5f0", names), ("the_5fgeom", binary([point(1.0)]))])
            .unwrap();
    let specification = "GID_0:String,*the_geom:Geometry:srid=4326;a='b,c:d'".to_owned();
    let pairs = vec![KeyValue::new("geomesa.fs.sft.spec".into(), specification)];
    let properties = WriterProperties::builder()
        .set_key_value_metadata(Some(pairs))
        .build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    let content = writer.into_inner().unwrap();
    let read = read_content("a.parquet", &content).await.unwrap();
    assert_eq!(
        columns(&read),
        ["GID_0 Utf8", "the_geom geometry(EPSG:4326)"]
    );
    assert_eq!(cells(&read, "GID_0"), ["FRA"]);
    let deletion = format!("05_D{}.parquet", "a".repeat(32));
    assert_fails(read_content(&deletion, content).await, &["compact"]);
}
