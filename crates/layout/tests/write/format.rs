//! What other readers rely on: metadata, statistics, coverings, pages.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Float32Type, Schema};
use parquet::basic::{Encoding, LogicalType};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::{Edges, GeometryType};
use quadlake_layout::{GeoParquetVersion, WriteOptions};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::support::{buildings, from_wkt, options, rectangles, table_of, write};

const MIXED: [&str; 5] = [
    "POINT Z (0.1 0.2 3)",
    "",
    "LINESTRING M (1 2 3, 4 5 6)",
    "POLYGON EMPTY",
    "POINT (-1 7)",
];

#[tokio::test]
async fn the_default_is_version_2_with_statistics_and_a_covering() {
    let utm = GeometryType::planar(Some(Crs::from_epsg(32618).unwrap()));
    let written = write(&table_of(&utm, from_wkt(&MIXED)), WriteOptions::default()).await;
    let geo = written.geo();
    let column = &geo["columns"]["geometry"];
    assert_eq!(geo["version"], "2.0.0");
    assert_eq!(column["crs"]["id"]["code"], 32618);
    assert_eq!(column["bbox"], json!([-1.0, 0.2, 3.0, 4.0, 7.0, 3.0]));
    assert_eq!(
        column["geometry_types"],
        json!(["Point", "Polygon", "Point Z", "LineString M"])
    );
    assert_eq!(
        column["covering"]["bbox"]["ymax"],
        json!(["geometry_bbox", "ymax"])
    );

    let chunk = written.metadata[0].row_group(0).column(1);
    let expected = LogicalType::geometry(Some(column["crs"].to_string()));
    assert_eq!(chunk.column_descr().logical_type_ref(), Some(&expected));
    let statistics = chunk.geo_statistics().unwrap();
    assert_eq!(statistics.geospatial_types().unwrap(), &[1, 3, 1001, 2002]);
    let bbox = statistics.bounding_box().unwrap();
    assert_eq!(
        [
            bbox.get_xmin(),
            bbox.get_ymin(),
            bbox.get_xmax(),
            bbox.get_ymax()
        ],
        [-1.0, 0.2, 4.0, 7.0]
    );
    assert_eq!([bbox.get_zmin(), bbox.get_zmax()], [Some(3.0); 2]);

    for (row, id) in written.ids().into_iter().enumerate() {
        assert_eq!(written.rows.column(2).is_null(row), id == 1 || id == 3);
    }
}

#[tokio::test]
async fn version_1_1_has_no_logical_type_and_may_have_no_covering() {
    let old = WriteOptions {
        version: GeoParquetVersion::V1_1,
        covering: false,
        ..WriteOptions::default()
    };
    let written = write(&table_of(&GeometryType::default(), from_wkt(&MIXED)), old).await;
    let expected = json!({"encoding": "WKB", "geometry_types": [], "crs": null, "bbox": [-1.0, 0.2, 3.0, 4.0, 7.0, 3.0]});
    assert_eq!(written.geo()["version"], "1.1.0");
    assert_eq!(written.geo()["columns"]["geometry"], expected);
    assert_eq!(written.rows.num_columns(), 2);
    let chunk = written.metadata[0].row_group(0).column(1);
    assert_eq!(chunk.column_descr().logical_type_ref(), None);
}

#[tokio::test]
async fn curved_edges_get_no_box_that_they_could_leave() {
    let geography = GeometryType {
        crs: Some(Crs::WGS84),
        edges: Edges::Spherical,
    };
    for (text, is_bounded) in [("POINT (1 2)", true), ("LINESTRING (-60 50, 60 50)", false)] {
        let written = write(
            &table_of(&geography, from_wkt(&[text])),
            WriteOptions::default(),
        )
        .await;
        let column = &written.geo()["columns"]["geometry"];
        assert_eq!(column["edges"], "spherical");
        assert_eq!(column.get("crs"), None);
        assert_eq!(column.get("covering").is_some(), is_bounded);
        let chunk = written.metadata[0].row_group(0).column(1);
        assert_eq!(
            chunk.geo_statistics().unwrap().bounding_box().is_some(),
            is_bounded
        );
    }
}

#[tokio::test]
async fn coverings_hold_their_geometries_in_pages_that_line_up() {
    let boxes = buildings(5000);
    let written = write(&rectangles(&boxes), options(16_384, 1 << 30)).await;
    let covering = written.rows.column(2).as_struct();
    for (row, id) in written.ids().into_iter().enumerate() {
        let member = |index| {
            covering
                .column(index)
                .as_primitive::<Float32Type>()
                .value(row)
                .into()
        };
        let stored = quadlake_geometry::Bbox::new(member(0), member(1), member(2), member(3));
        assert!(stored.contains(&boxes[id]) && boxes[id].grow(0.1).contains(&stored));
    }
    let metadata = &written.metadata[0];
    for index in &metadata.offset_index().unwrap()[0] {
        let starts: Vec<i64> = index
            .page_locations()
            .iter()
            .map(|page| page.first_row_index)
            .collect();
        assert_eq!(starts, [0, 1024, 2048, 3072, 4096]);
    }
    let (start, length) = metadata.row_group(0).columns().last().unwrap().byte_range();
    assert_eq!(
        written.files[0].footer_bytes,
        written.files[0].bytes - start - length
    );
}

#[tokio::test]
async fn field_ids_are_kept_and_coverings_avoid_taken_names() {
    let with_id = |field: Field, id: u32| {
        let mut metadata: HashMap<_, _> = field.metadata().clone();
        metadata.insert("PARQUET:field_id".into(), id.to_string());
        field.with_metadata(metadata)
    };
    let geometry = |name| GeometryType::default().to_field(name, DataType::Binary);
    let fields = vec![with_id(geometry("a"), 7), with_id(geometry("A_BBOX"), 3)];
    let points: ArrayRef = Arc::new(from_wkt(&["POINT (1 2)"]));
    let table = RecordBatch::try_new(Arc::new(Schema::new(fields)), vec![points; 2]).unwrap();
    let written = write(&table, WriteOptions::default()).await;
    let root = written.metadata[0].file_metadata().schema();
    let columns: Vec<_> = (root.get_fields().iter().map(|field| field.get_basic_info()))
        .map(|info| (info.name(), info.has_id().then(|| info.id())))
        .collect();
    assert_eq!(
        columns,
        [
            ("a", Some(7)),
            ("A_BBOX", Some(3)),
            ("a_bbox_", None),
            ("A_BBOX_bbox", None)
        ]
    );
}

#[tokio::test]
async fn encodings_suit_the_values() {
    let rising: ArrayRef = Arc::new(Int64Array::from_iter_values((0..8000).map(|n| n * 1001)));
    let words = ["school", "shop", "hospital"];
    let few = StringArray::from_iter_values((0..8000_usize).map(|n| words[n * n / 7 % 3]));
    let many = StringArray::from_iter_values((0..8000).map(|n| format!("building number {n}")));
    let columns = [
        ("rising", rising),
        ("few", Arc::new(few)),
        ("many", Arc::new(many)),
    ];
    let written = write(
        &RecordBatch::try_from_iter(columns).unwrap(),
        WriteOptions::default(),
    )
    .await;
    let uses = |column, encoding| {
        written.metadata[0]
            .row_group(0)
            .column(column)
            .encodings_mask()
            .is_set(encoding)
    };
    assert!(uses(0, Encoding::DELTA_BINARY_PACKED));
    assert!(uses(1, Encoding::RLE_DICTIONARY));
    assert!(!uses(2, Encoding::RLE_DICTIONARY));
}

#[tokio::test]
async fn wkb_comes_back_whole_with_nulls_and_values_larger_than_a_page() {
    let mut rng = StdRng::seed_from_u64(3);
    let line = |vertices: usize| {
        let points: Vec<_> = (0..vertices).map(|at| format!("{at} {vertices}")).collect();
        format!("LINESTRING ({})", points.join(", "))
    };
    for share_of_nulls in [0.0, 0.3, 1.0] {
        let texts: Vec<String> = (0..3000)
            .map(|_| match rng.random_range(0..400) {
                _ if rng.random_bool(share_of_nulls) => String::new(),
                0 => line(rng.random_range(5_000..20_000)),
                _ => line(rng.random_range(2..6)),
            })
            .collect();
        let geometries = from_wkt(&Vec::from_iter(texts.iter().map(String::as_str)));
        assert_comes_back_whole(&table_of(&GeometryType::default(), geometries)).await;
    }
}

#[tokio::test]
async fn a_large_table_in_random_order_keeps_each_row_together() {
    assert_comes_back_whole(&rectangles(&buildings(130_000))).await;
}

/// Every row is written once, with its own geometry.
async fn assert_comes_back_whole(table: &RecordBatch) {
    let written = write(table, WriteOptions::default()).await;
    let given: Vec<_> = table.column(1).as_binary::<i32>().iter().collect();
    let stored = written.rows.column(1).as_binary::<i32>();
    let mut ids = written.ids();
    assert!(stored.iter().eq(ids.iter().map(|&id| given[id])));
    ids.sort_unstable();
    assert!(ids.into_iter().eq(0..table.num_rows()));
}
