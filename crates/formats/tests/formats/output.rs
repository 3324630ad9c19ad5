use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewArray, Float64Array, Int32Builder, ListArray, MapBuilder, RecordBatch,
    StringArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Schema};
use quadlake_formats::{OutputFormat, ResultWriter};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::GeometryType;
use quadlake_geometry::wkt;
use serde_json::{Value, json};

use crate::support::*;

fn geometry_column(texts: &[Option<&str>]) -> (Field, ArrayRef) {
    let to_wkb = |text| {
        let mut bytes = Vec::new();
        wkt::parse(text, &mut bytes).unwrap();
        bytes
    };
    let values: BinaryViewArray = texts.iter().map(|text| text.map(to_wkb)).collect();
    let degrees = GeometryType::planar(Some(Crs::WGS84));
    (
        degrees.to_field("geometry", DataType::BinaryView),
        Arc::new(values),
    )
}

fn plain(name: &str, array: ArrayRef) -> (Field, ArrayRef) {
    (Field::new(name, array.data_type().clone(), true), array)
}

fn batch(columns: Vec<(Field, ArrayRef)>) -> RecordBatch {
    let (fields, arrays): (Vec<_>, _) = columns.into_iter().unzip();
    RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).unwrap()
}

/// Writes a batch a row at a time.
fn written(format: OutputFormat, batch: &RecordBatch) -> String {
    let mut writer = ResultWriter::new(format, Vec::new(), batch.schema_ref()).unwrap();
    for row in 0..batch.num_rows() {
        writer.write(&batch.slice(row, 1)).unwrap();
    }
    String::from_utf8(writer.finish().unwrap()).unwrap()
}

fn sample() -> RecordBatch {
    batch(vec![
        plain(
            "a \"name\"",
            Arc::new(StringArray::from(vec![Some("x,\"y\"\n"), None])),
        ),
        geometry_column(&[Some("LINESTRING(0 0,1 1)"), None]),
        plain("n", Arc::new(Float64Array::from(vec![0.5, f64::NAN]))),
    ])
}

#[test]
fn csv_has_a_header_wkt_and_empty_nulls() {
    let header = "\"a \"\"name\"\"\",geometry,n\n";
    let rows = "\"x,\"\"y\"\"\n\",\"LINESTRING(0 0,1 1)\",0.5\n,,NaN\n";
    assert_eq!(
        written(OutputFormat::Csv, &sample()),
        [header, rows].concat()
    );
    assert_eq!(written(OutputFormat::Csv, &sample().slice(0, 0)), header);
}

#[test]
fn json_is_an_array_of_objects() {
    let parsed =
        |batch| serde_json::from_str::<Value>(&written(OutputFormat::Json, &batch)).unwrap();
    let expected = json!([
        {"a \"name\"": "x,\"y\"\n", "geometry": "LINESTRING(0 0,1 1)", "n": 0.5},
        {"a \"name\"": null, "geometry": null, "n": null},
    ]);
    assert_eq!(parsed(sample()), expected);
    assert_eq!(parsed(sample().slice(0, 0)), json!([]));
}

#[test]
fn nested_values_are_json_with_geometry_as_wkt() {
    let (item, parts) = geometry_column(&[Some("POINT(1 2)"), None]);
    let list = ListArray::new(Arc::new(item), OffsetBuffer::from_lengths([2]), parts, None);
    let mut map = MapBuilder::new(None, Int32Builder::new(), Int32Builder::new());
    map.keys().append_value(1);
    map.values().append_null();
    map.append(true).unwrap();
    let nested = batch(vec![
        plain("list", Arc::new(list)),
        plain("map", Arc::new(map.finish())),
    ]);
    assert_eq!(cells(&nested, "list"), [r#"["POINT(1 2)",null]"#]);
    assert_eq!(cells(&nested, "map"), [r#"{"1":null}"#]);
}

#[tokio::test]
async fn geojson_reads_back_the_same() {
    let shapes = [
        "POINT Z (0.1 2 3)",
        "POINT EMPTY",
        "POLYGON((0 0,9 0,0 9,0 0),(1 1,2 1,1 2,1 1))",
        "GEOMETRYCOLLECTION(MULTIPOINT((1 2),(3 4)),MULTILINESTRING((0 0,1 1)))",
    ];
    let original = batch(vec![geometry_column(&shapes.map(Some))]);
    let read = read_content("a.geojson", written(OutputFormat::GeoJson, &original))
        .await
        .unwrap();
    assert_eq!(columns(&read), ["geometry geometry(EPSG:4326)"]);
    assert_eq!(cells(&read, "geometry"), cells(&original, "geometry"));

    let document: Value = serde_json::from_str(&written(OutputFormat::GeoJson, &sample())).unwrap();
    let second =
        json!({"type": "Feature", "properties": {"a \"name\"": null, "n": null}, "geometry": null});
    assert_eq!(document["features"][1], second);
}
