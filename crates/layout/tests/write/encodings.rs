//! Native x and y, codecs, the choice of encodings, and lossy rounding.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, Float64Array, Int64Array, IntervalMonthDayNanoArray, RecordBatch,
    StringArray,
};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Float64Type, IntervalMonthDayNano, Schema};
use object_store::memory::InMemory;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::WriterProperties;
use quadlake_geometry::field::GeometryType;
use quadlake_geometry::{Bbox, wkb};
use quadlake_layout::lossy::{Rounding, max_error, with_max_error};
use quadlake_layout::read::{PageBox, Reader, StoredFile};
use quadlake_layout::{GeoParquetVersion, SortBy, WriteOptions, study};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::*;

fn unsorted() -> WriteOptions {
    WriteOptions {
        sort_by: SortBy::None,
        ..WriteOptions::default()
    }
}

/// The last column of the first row group as a query reads it, and its pages' boxes.
async fn read_back(table: &RecordBatch, options: WriteOptions) -> (ArrayRef, Option<Vec<PageBox>>) {
    let store = Arc::new(InMemory::new());
    let file = try_write(store.clone(), table, options)
        .await
        .unwrap()
        .remove(0);
    let file = StoredFile {
        path: file.path,
        bytes: file.bytes,
        footer_bytes: file.footer_bytes,
    };
    let reader = Reader::new(store, 1 << 20);
    let mut group = reader.open(&file, 0).await.unwrap();
    let field = table.schema_ref().fields().last().unwrap();
    let all = BooleanBuffer::new_set(group.rows());
    (
        group.read(&[field], &all).await.unwrap().remove(0),
        group.page_boxes(field),
    )
}

#[tokio::test]
async fn one_type_is_stored_as_x_and_y_and_others_as_wkb() {
    let holed = "((0 0,9 0,0 9,0 0),(1 1,2 1,1 2,1 1))";
    for (encoding, texts) in [
        ("point", ["POINT(1 2)", "POINT EMPTY"]),
        ("point", ["POINT Z (1 2 3)", "POINT Z (4 5 6)"]),
        ("linestring", ["LINESTRING(1 2,3 4)", "LINESTRING EMPTY"]),
        ("polygon", [&format!("POLYGON{holed}"), "POLYGON EMPTY"]),
        (
            "multipoint",
            ["MULTIPOINT((1 2),(3 4))", "MULTIPOINT EMPTY"],
        ),
        (
            "multilinestring",
            [&format!("MULTILINESTRING{holed}"), "MULTILINESTRING EMPTY"],
        ),
        (
            "multipolygon",
            [
                &format!("MULTIPOLYGON({holed},{holed})"),
                "MULTIPOLYGON EMPTY",
            ],
        ),
        ("WKB", ["POINT(1 2)", "MULTIPOINT((1 2))"]),
        ("WKB", ["POINT(1 2)", "POINT Z (1 2 3)"]),
        ("WKB", ["POINT M (1 2 3)", "POINT M (1 2 3)"]),
        (
            "WKB",
            ["GEOMETRYCOLLECTION(POINT(1 2))", "GEOMETRYCOLLECTION EMPTY"],
        ),
    ] {
        let table = table_of(
            &GeometryType::default(),
            from_wkt(&[texts[0], "", texts[1], texts[0]]),
        );
        let native = WriteOptions {
            native: true,
            page_rows: 1,
            ..unsorted()
        };
        let geo = write(&table, native.clone()).await.geo();
        let column = &geo["columns"]["geometry"];
        let has_measures = texts[0].contains(" M ");
        let version = if has_measures { "2.0.0" } else { "1.1.0" };
        assert_eq!(
            (&geo["version"], &column["encoding"]),
            (&version.into(), &encoding.into())
        );
        assert_eq!(column["covering"].is_null(), encoding != "WKB");
        let (column, pages) = read_back(&table, native).await;
        assert_eq!(&column, table.column(1), "{texts:?}");
        for page in pages.into_iter().flatten() {
            let own = column
                .as_binary::<i32>()
                .iter()
                .nth(page.rows.start)
                .unwrap();
            let bbox = own.map_or(Bbox::EMPTY, |own| wkb::bbox(own).unwrap());
            assert!(!page.complete || !bbox.is_empty(), "{texts:?}");
            assert!(bbox.is_empty() || page.bbox.contains(&bbox), "{texts:?}");
        }
    }
}

#[tokio::test]
async fn native_pages_have_exact_boxes() {
    let native = WriteOptions {
        native: true,
        ..WriteOptions::default()
    };
    let (column, pages) = read_back(&rectangles(&buildings(5000)), native).await;
    let pages = pages.unwrap();
    assert_eq!(pages.len(), 5);
    for page in pages {
        let boxes = page
            .rows
            .map(|row| wkb::bbox(column.as_binary::<i32>().value(row)).unwrap());
        assert_eq!(Bbox::around(boxes), page.bbox);
        assert!(page.complete);
    }
}

#[tokio::test]
async fn the_oldest_version_that_fits_is_written() {
    for (text, version) in [("POINT Z (1 2 3)", "1.1.0"), ("POINT M (1 2 3)", "2.0.0")] {
        let table = table_of(&GeometryType::default(), from_wkt(&["POINT(1 2)", text]));
        let oldest = WriteOptions {
            version: GeoParquetVersion::Oldest,
            ..WriteOptions::default()
        };
        assert_eq!(write(&table, oldest).await.geo()["version"], version);
    }
}

#[tokio::test]
async fn every_codec_reads_back() {
    let table = rectangles(&buildings(300));
    for (text, name) in [
        ("none", "UNCOMPRESSED"),
        ("snappy", "SNAPPY"),
        ("lz4", "LZ4_RAW"),
        ("gzip:9", "GZIP"),
        ("brotli", "BROTLI"),
        ("ZSTD:19", "ZSTD"),
    ] {
        let options = WriteOptions {
            codec: text.parse().unwrap(),
            ..unsorted()
        };
        let written = write(&table, options.clone()).await;
        assert!(
            written.metadata[0]
                .row_group(0)
                .column(1)
                .compression()
                .to_string()
                .starts_with(name)
        );
        assert_eq!(&read_back(&table, options).await.0, table.column(1));
    }
    for text in ["zip", "zstd:23", "snappy:1", "zstd:x"] {
        assert!(text.parse::<quadlake_layout::Codec>().is_err(), "{text}");
    }
}

#[tokio::test]
async fn the_chosen_encoding_is_within_three_percent_of_the_best() {
    let mut rng = StdRng::seed_from_u64(3);
    let noise: Vec<f64> = (0..16_384).map(|_| rng.random()).collect();
    let floats = |of: fn(f64, f64) -> f64| -> ArrayRef {
        Arc::new(Float64Array::from_iter_values(
            noise.iter().zip(0..).map(|(&r, n)| of(r, n.into())),
        ))
    };
    let integers = |of: fn(f64, i64) -> i64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(
            noise.iter().zip(0..).map(|(&r, n)| of(r, n)),
        ))
    };
    let words = noise.iter().map(|r| format!("kind {}", (r * 50.0) as u8));
    // Each of so many values comes a few times in a row group, but seldom twice in a page.
    let names = |count: f64| -> ArrayRef {
        let name = |r: &f64| {
            let mut own = StdRng::seed_from_u64((r * count) as u64);
            format!("{:x} Street", own.random::<u128>())
        };
        Arc::new(StringArray::from_iter_values(noise.iter().map(name)))
    };
    for (column, special) in [
        (names(1500.0), Encoding::DELTA_LENGTH_BYTE_ARRAY),
        (names(6000.0), Encoding::DELTA_LENGTH_BYTE_ARRAY),
        (names(25_000.0), Encoding::DELTA_LENGTH_BYTE_ARRAY),
        (
            floats(|r, _| (r * 9000.0).round().sqrt()),
            Encoding::BYTE_STREAM_SPLIT,
        ),
        (floats(|r, _| r), Encoding::BYTE_STREAM_SPLIT),
        (
            floats(|r, n| 40.0 + n / 1e4 + r / 1e6),
            Encoding::BYTE_STREAM_SPLIT,
        ),
        (
            floats(|r, _| (r * 300.0).round() / 10.0),
            Encoding::BYTE_STREAM_SPLIT,
        ),
        (
            floats(|r, _| (r * 3000.0).round() / 100.0),
            Encoding::BYTE_STREAM_SPLIT,
        ),
        (
            integers(|r, n| n * 1000 + (r * 900.0) as i64),
            Encoding::DELTA_BINARY_PACKED,
        ),
        (
            integers(|r, _| (r * 7.0) as i64 * 1_000_003),
            Encoding::DELTA_BINARY_PACKED,
        ),
        (
            Arc::new(StringArray::from_iter_values(words)),
            Encoding::DELTA_LENGTH_BYTE_ARRAY,
        ),
    ] {
        let table = RecordBatch::try_from_iter([("v", column)]).unwrap();
        let size_with = |(encoding, has_dictionary)| {
            let properties = WriterProperties::builder()
                .set_compression(Compression::ZSTD(
                    parquet::basic::ZstdLevel::try_new(2).unwrap(),
                ))
                .set_data_page_row_count_limit(1024)
                .set_dictionary_enabled(has_dictionary)
                .set_encoding(encoding);
            let mut writer =
                ArrowWriter::try_new(Vec::new(), table.schema(), Some(properties.build())).unwrap();
            writer.write(&table).unwrap();
            writer.close().unwrap().row_group(0).compressed_size()
        };
        let sizes = [
            (Encoding::PLAIN, false),
            (special, false),
            (Encoding::PLAIN, true),
        ]
        .map(size_with);
        let chosen = write(&table, unsorted()).await.metadata[0]
            .row_group(0)
            .compressed_size();
        assert!(
            chosen * 100 <= sizes.iter().min().unwrap() * 103,
            "{chosen} against {sizes:?}"
        );
    }
}

#[test]
fn rounding_keeps_its_bound_and_is_final() {
    let mut rng = StdRng::seed_from_u64(5);
    let special = [
        f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::MAX,
        f64::MIN,
        5e-324,
        -0.0,
        f32::MAX.into(),
    ];
    for round in 0..200_000 {
        let bound = match round % 2 {
            0 => f64::from_bits(rng.random_range(f64::MIN_POSITIVE.to_bits()..=f64::MAX.to_bits())),
            _ => 10f64.powf(rng.random_range(-12.0..3.0)),
        };
        let value = match round % 3 {
            0 => f64::from_bits(rng.random()),
            1 => bound * rng.random_range(-1e4..1e4),
            _ => special[rng.random_range(0..special.len())],
        };
        let rounding = Rounding::new(bound);
        let single = |value: f64| f64::from(rounding.apply_single(value as f32));
        let roundings: [(f64, &dyn Fn(f64) -> f64); 2] = [
            (value, &|value| rounding.apply(value)),
            (f64::from(value as f32), &single),
        ];
        for (value, apply) in roundings {
            let rounded = apply(value);
            let is_same = rounded == value || rounded.is_nan() && value.is_nan();
            assert!(
                is_same || (rounded - value).abs() <= bound,
                "{value} within {bound} is {rounded}"
            );
            assert!(rounded.is_nan() || apply(rounded).to_bits() == rounded.to_bits());
        }
    }
}

#[tokio::test]
async fn a_recorded_bound_is_applied_and_survives_a_rewrite() {
    let exact = rectangles(&buildings(2000));
    let heights: ArrayRef = Arc::new(Float64Array::from_iter_values(
        (0..2000).map(|n| f64::from(n).sqrt()),
    ));
    let height = arrow::datatypes::Field::new("height", heights.data_type().clone(), true);
    let schema = Schema::new(vec![height, exact.schema_ref().field(1).clone()]);
    assert!(with_max_error(schema.clone(), "height", 0.0).is_err());
    let schema = with_max_error(
        with_max_error(schema, "height", 0.01).unwrap(),
        "geometry",
        0.05,
    );
    let schema = Arc::new(schema.unwrap());
    let table = RecordBatch::try_new(
        schema.clone(),
        vec![heights.clone(), exact.column(1).clone()],
    );
    let first = write(&table.unwrap(), unsorted()).await;
    assert_eq!(max_error(first.rows.schema_ref().field(0)), Some(0.01));
    let pairs = heights
        .as_primitive::<Float64Type>()
        .values()
        .iter()
        .zip(first.rows.column(0).as_primitive::<Float64Type>().values());
    let worst = pairs.map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    assert!(worst > 0.005 && worst <= 0.01, "{worst}");
    let bytes = |written: &Written| written.metadata[0].row_group(0).column(1).compressed_size();
    assert!(bytes(&first) < bytes(&write(&exact, unsorted()).await));

    let stored = RecordBatch::try_new(schema, first.rows.columns()[..2].to_vec()).unwrap();
    assert_eq!(
        write(&stored, unsorted()).await.rows.columns(),
        first.rows.columns()
    );
}

#[tokio::test]
async fn an_interval_keeps_months_days_and_milliseconds() {
    let table = |nanos| {
        let intervals = IntervalMonthDayNanoArray::from(vec![
            Some(IntervalMonthDayNano::new(14, -3, nanos)),
            None,
        ]);
        RecordBatch::try_from_iter([("every", Arc::new(intervals) as ArrayRef)]).unwrap()
    };
    assert_eq!(
        &read_back(&table(5_000_000), unsorted()).await.0,
        table(5_000_000).column(0)
    );
    let error = try_write(Arc::new(InMemory::new()), &table(5), unsorted())
        .await
        .unwrap_err();
    assert!(error.to_string().contains("whole milliseconds"), "{error}");
}

#[test]
fn a_study_reports_entropy_and_errors() {
    let values: ArrayRef = Arc::new(Float64Array::from_iter_values(
        (0..1024).map(|n| f64::from(n % 8) / 3.0),
    ));
    assert_eq!(study::entropy(&values).unwrap(), 3.0);
    let trials = study::trials(&values, &[0.01]).unwrap();
    assert!((0.98..1.0).contains(&trials[0].ratio), "{:?}", trials[0]);
    for trial in trials {
        assert!(
            trial.largest_error <= trial.tolerance.unwrap_or(0.0),
            "{trial:?}"
        );
        assert_eq!(
            trial.largest_error > 0.0,
            trial.tolerance.is_some(),
            "{trial:?}"
        );
    }
}
