use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema};
use quadlake_formats::{Access, Dataset, Error, Export, FileFormat, ReadOptions, feature_id};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::{Edges, GeometryType};
use quadlake_layout::{SortBy, WriteOptions};
use rusqlite::Connection;

use crate::support::*;

pub const EXTENSIONS: [&str; 9] = [
    "parquet", "fgb", "gpkg", "arrow", "arrows", "csv", "tsv", "geojson", "geojsonl",
];

pub async fn sample() -> RecordBatch {
    let table = r#"id,code,ratio,open,day,seen,geometry
9007199254740993,007,0.1,true,2024-02-29,2024-01-01T10:00:00.123456Z,SRID=4326;POINT(0.1 2)
2,"Zoë ""x""",-1e300,false,1900-01-01,1969-12-31T23:59:59Z,"POLYGON((0 0,9 0,0 9,0 0),(1 1,2 1,1 2,1 1))"
3,,,,,,
4,a,1,,,,"MULTIPOLYGON(((0 0,9 0,0 9,0 0)),((10 0,19 0,10 9,10 0)))"
5,b,2,,,,"GEOMETRYCOLLECTION(MULTIPOINT((1 2),(3 4)),MULTILINESTRING((0 0,1 1),(2 2,3 3)),LINESTRING(1 1,2 2))"
"#;
    read_content("a.csv", table).await.unwrap()
}

#[tokio::test]
async fn every_format_reads_back_the_same() {
    let (folder, original) = (Folder::new(), sample().await);
    for extension in EXTENSIONS {
        let path = export(&folder, &format!("a.{extension}"), &original)
            .await
            .unwrap();
        let batch = read(&path, &options(&[], Some("4326"))).await.unwrap();
        for field in original.schema_ref().fields() {
            assert_eq!(
                cells(&batch, field.name()),
                cells(&original, field.name()),
                "{extension}"
            );
        }
        let again = export(&folder, &format!("b.{extension}"), &batch).await;
        let again = read(&again.unwrap(), &options(&[], Some("4326"))).await;
        let again = again.unwrap();
        assert_eq!(columns(&again), columns(&batch), "{extension}");
        assert_eq!(again.columns(), batch.columns(), "{extension}");
        if !extension.contains("json") {
            assert!(
                columns(&batch).ends_with(&columns(&original)),
                "{extension}"
            );
        }
        let path = export(&folder, &format!("none.{extension}"), &original.slice(0, 0))
            .await
            .unwrap();
        assert_eq!(
            read(&path, &options(&[], None)).await.unwrap().num_rows(),
            0,
            "{extension}"
        );
    }
}

#[tokio::test]
async fn lines_on_the_sphere_gain_no_column_of_boxes() {
    let planar = read_content("a.csv", "wkt\n\"LINESTRING(0 0,50 50)\"\n")
        .await
        .unwrap();
    let spherical = GeometryType {
        crs: Some(Crs::WGS84),
        edges: Edges::Spherical,
    };
    let schema = Schema::new(vec![spherical.to_field("line", DataType::Binary)]);
    let original = RecordBatch::try_new(schema.into(), planar.columns().into()).unwrap();
    let folder = Folder::new();
    let path = export(&folder, "a.parquet", &original).await.unwrap();
    let batch = read(&path, &ReadOptions::default()).await.unwrap();
    assert_eq!(columns(&batch), columns(&original));
}

#[tokio::test]
async fn a_crs_is_kept_but_geojson_is_in_degrees() {
    let folder = Folder::new();
    let path = folder.write("a.csv", "wkt\nPOINT Z (0 0 5)\n");
    for crs in [
        None,
        Some("EPSG:3857"),
        Some("+proj=tmerc +lon_0=1.25 +datum=WGS84"),
    ] {
        let original = read(&path, &options(&[], crs)).await.unwrap();
        let type_of = |batch: &RecordBatch| batch.schema_ref().fields().last().unwrap().clone();
        let meaning = |batch| GeometryType::from_field(&type_of(batch));
        for extension in &EXTENSIONS[..4] {
            let copy = export(&folder, &format!("b.{extension}"), &original)
                .await
                .unwrap();
            let batch = read(&copy, &options(&[], None)).await.unwrap();
            let own = GeometryType::from_field(&type_of(&batch));
            assert_eq!(own, meaning(&original), "{extension}");
            assert_eq!(cells(&batch, type_of(&batch).name()), ["POINT Z (0 0 5)"]);
        }
        if crs.is_some_and(|crs| crs.contains("tmerc")) {
            let text =
                std::fs::read_to_string(export(&folder, "b.geojson", &original).await.unwrap());
            let document: serde_json::Value = serde_json::from_str(&text.unwrap()).unwrap();
            let position = &document["features"][0]["geometry"]["coordinates"];
            for (axis, expected) in [1.25, 0.0, 5.0].into_iter().enumerate() {
                assert!(
                    (position[axis].as_f64().unwrap() - expected).abs() < 1e-9,
                    "{position}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_failed_export_leaves_the_folder_as_it_was() {
    let (folder, rows) = (Folder::new(), sample().await);
    for extension in EXTENSIONS {
        let path = folder.write(&format!("{extension}/a.{extension}"), "old");
        let export = Export {
            format: FileFormat::from_path(path.as_ref()).unwrap(),
            path: path.clone().into(),
            layout: WriteOptions::default(),
        };
        let batches =
            futures::stream::iter([Ok(rows.clone()), Err(Error::Invalid("no more".into()))]);
        assert_fails(export.write(rows.schema(), batches).await, &["no more"]);
        assert_eq!(std::fs::read_to_string(path).unwrap(), "old");
        assert_eq!(
            std::fs::read_dir(folder.path(extension)).unwrap().count(),
            1,
            "{extension}"
        );
    }
}

#[tokio::test]
async fn a_geopackage_has_a_sound_index_and_named_layers() {
    let rows: String = (0..3000)
        .map(|n| format!("{},{}\n", n % 60, n / 60))
        .collect();
    let points = read_content("a.csv", format!("lon,lat\n{rows}"))
        .await
        .unwrap();
    let folder = Folder::new();
    let path = export(&folder, "my \"grid\".gpkg", &points).await.unwrap();
    let database = Connection::open(&path).unwrap();
    let text = |sql: &str| {
        database
            .query_row(sql, [], |row| row.get::<_, String>(0))
            .unwrap()
    };
    assert_eq!(
        text("SELECT rtreecheck('rtree_my \"grid\"_geometry')"),
        "ok"
    );
    assert_eq!(text("PRAGMA integrity_check"), "ok");
    let window = r#"SELECT group_concat(id) FROM (SELECT id FROM "rtree_my ""grid""_geometry"
                    WHERE minx >= 58 AND miny = 2 ORDER BY id)"#;
    assert_eq!(text(window), "179,180");

    let more = "CREATE TABLE other (fid INTEGER PRIMARY KEY, n INTEGER);
                INSERT INTO other VALUES (5, 1), (900, 'many');
                INSERT INTO gpkg_contents (table_name, data_type) VALUES ('other', 'features')";
    database.execute_batch(more).unwrap();
    let layer = |name: &str| ReadOptions {
        layer: Some(name.into()),
        ..ReadOptions::default()
    };
    assert_fails(
        read(&path, &options(&[], None)).await,
        &["--layer", "grid", "other"],
    );
    assert_fails(
        read(&path, &layer("OTHER")).await,
        &["\"n\"", "row 2", "\"many\""],
    );
    assert_eq!(
        read(&path, &layer("my \"grid\"")).await.unwrap().num_rows(),
        3000
    );
}

#[tokio::test]
async fn flatgeobuf_is_the_same_however_little_memory_it_has() {
    let rows = (0..3000).map(|n| format!("{},{}\n", n * 7 % 60, n * 11 % 50));
    let points = read_content("a.csv", format!("lon,lat\n{}", String::from_iter(rows))).await;
    let (folder, points) = (Folder::new(), points.unwrap());
    let mut files = Vec::new();
    for memory_limit in [0, 300_000, 1 << 30] {
        let export = Export {
            format: FileFormat::FlatGeobuf,
            path: folder.path("a.fgb").into(),
            layout: WriteOptions {
                memory_limit,
                ..WriteOptions::default()
            },
        };
        let batches = (0..6).map(|n| Ok::<_, Error>(points.slice(500 * n, 500)));
        let batches = futures::stream::iter(batches);
        export.write(points.schema(), batches).await.unwrap();
        files.push(std::fs::read(folder.path("a.fgb")).unwrap());
    }
    assert!(files[0] == files[1] && files[1] == files[2]);
}

#[tokio::test]
async fn a_column_is_the_key_of_a_geopackage_unless_its_values_forbid_it() {
    let (sorted, as_given) = (SortBy::FirstGeometry, SortBy::None);
    for (name, values, sort_by, expected_key) in [
        ("fid", ["0", "5", "9"], &as_given, "fid"),
        ("FID", ["9", "0", "5"], &sorted, "FID"),
        ("OBJECTID", ["1", "2", "3"], &sorted, "OBJECTID"),
        ("fid", ["9", "0", "5"], &as_given, "fid_2"),
        ("fid", ["5", "9", "5"], &sorted, "fid_2"),
        ("fid", ["5", "NULL", "9"], &sorted, "fid_2"),
        ("fid", ["-1", "5", "9"], &sorted, "fid_2"),
        ("fid", ["a", "b", "c"], &sorted, "fid_2"),
    ] {
        let rows = (0..).zip(values).map(|(x, id)| format!("{id},{x},0\n"));
        let text = format!("{name},lon,lat\n{}", String::from_iter(rows));
        let (folder, original) = (Folder::new(), read_content("a.csv", text).await.unwrap());
        let path = folder.path("a.gpkg");
        let export = Export {
            format: FileFormat::GeoPackage,
            path: path.clone().into(),
            layout: WriteOptions {
                key: (name == "OBJECTID").then(|| name.into()),
                sort_by: sort_by.clone(),
                ..WriteOptions::default()
            },
        };
        let batches = futures::stream::iter([Ok::<_, Error>(original.clone())]);
        export.write(original.schema(), batches).await.unwrap();

        let files = find(&path, &Access::Anywhere).await.unwrap();
        let dataset = Dataset::open(files, &ReadOptions::default()).await.unwrap();
        assert_eq!(feature_id(dataset.schema()), Some(expected_key));
        let batch = read(&path, &ReadOptions::default()).await.unwrap();
        assert_eq!(batch.num_columns(), 4 + usize::from(expected_key != name));
        let mut found = Vec::from_iter(cells(&batch, "lon").into_iter().zip(cells(&batch, name)));
        if *sort_by == sorted {
            found.sort();
        }
        assert!(found.iter().map(|(_, id)| id).eq(values), "{found:?}");
        let indexed =
            "SELECT count(*) FROM a JOIN rtree_a_geometry r ON r.id = a._rowid_ AND minx = lon";
        let indexed = Connection::open(&path)
            .unwrap()
            .query_row(indexed, [], |row| row.get(0));
        assert_eq!(indexed, Ok(3));
    }
}

#[tokio::test]
async fn a_geopackage_may_have_any_row_ids() {
    let folder = Folder::new();
    let path = export(&folder, "a.gpkg", &sample().await).await.unwrap();
    // Large enough for several parts, of which the last has the only time of day.
    let table = "CREATE TABLE t (fid INTEGER PRIMARY KEY, at DATETIME, filler BLOB);
        INSERT INTO t VALUES (-9223372036854775808, '2024-01-01', zeroblob(40000000)),
            (-1, NULL, NULL), (0, NULL, NULL), (9223372036854775807, '2024-01-02T03:04:05', NULL);
        INSERT INTO gpkg_contents (table_name, data_type) VALUES ('t', 'attributes')";
    Connection::open(&path)
        .unwrap()
        .execute_batch(table)
        .unwrap();
    let layer = ReadOptions {
        layer: Some("t".into()),
        ..ReadOptions::default()
    };
    let batch = read(&path, &layer).await.unwrap();
    let ids = [i64::MIN, -1, 0, i64::MAX].map(|id| id.to_string());
    assert_eq!(cells(&batch, "fid"), ids);
    assert_eq!(
        cells(&batch, "at"),
        ["2024-01-01T00:00:00", "NULL", "NULL", "2024-01-02T03:04:05"]
    );
}
