//! The protocol of a load, against a real server on loopback.

#[allow(dead_code, reason = "its main")]
#[path = "../../../clients/rust/append.rs"]
mod append;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{
    ArrayRef, BinaryArray, Date32Array, Float32Array, Int32Array, RecordBatch, StringViewArray,
};
use arrow::datatypes::{DataType, Field, Schema};
use futures::{StreamExt, stream};
use quadlake_catalog::Catalog;
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::GeometryType;
use quadlake_geometry::{Coord, wkb};
use quadlake_ingest::{Access, IngestConfig, IngestService};
use quadlake_rpc::v1::alter_request::Change;
use quadlake_rpc::v1::load_options::Sort;
use quadlake_rpc::v1::{
    ColumnChange, ColumnChanges, CommitMode, LoadOptions, LoadSummary, VacuumRequest, column_change,
};
use quadlake_rpc::{
    CatalogClient, Channel, Error, IngestClient, Listener, Location, Result, Warehouse,
};
use tempfile::TempDir;
use tokio::sync::Notify;
use tonic::service::Routes;

struct Fixture {
    folder: TempDir,
    catalog: CatalogClient,
    client: IngestClient,
    url: String,
}

impl Fixture {
    async fn new() -> Self {
        Self::with_memory(None).await
    }

    async fn with_memory(memory_limit: Option<usize>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let warehouse = Warehouse::open(&Location::Directory(folder.path().into())).unwrap();
        let catalog = Catalog::in_memory().await.unwrap().client();
        let config = IngestConfig {
            memory_limit,
            access: Access::Under(Vec::new()),
        };
        let service = IngestService::new(catalog.clone(), warehouse, config);
        let listener = Listener::bind("127.0.0.1:0").await.unwrap();
        let url = listener.url();
        tokio::spawn(listener.serve(Routes::new(service.into_server()), std::future::pending()));
        let client = IngestClient::new(Channel::connect(&url).await.unwrap());
        Self {
            folder,
            catalog,
            client,
            url,
        }
    }

    async fn load(&self, options: LoadOptions, batches: Vec<RecordBatch>) -> Result<LoadSummary> {
        let schema = batches[0].schema();
        let batches = stream::iter(batches).map(Ok);
        self.client
            .load_batches(options, schema, batches, |_| {})
            .await
    }

    async fn rows(&self) -> Option<u64> {
        self.catalog
            .table("t")
            .await
            .unwrap()
            .map(|table| table.rows)
    }

    fn files(&self) -> Vec<PathBuf> {
        fn under(path: &Path) -> Vec<PathBuf> {
            match path.read_dir() {
                Ok(entries) => entries
                    .flatten()
                    .flat_map(|entry| under(&entry.path()))
                    .collect(),
                Err(_) => vec![path.into()],
            }
        }
        under(self.folder.path())
    }
}

fn mode(mode: CommitMode) -> LoadOptions {
    LoadOptions {
        table: "t".into(),
        mode: mode.into(),
        ..LoadOptions::default()
    }
}

fn points(rows: i32, epsg: Option<u32>) -> RecordBatch {
    let point = |n: i32| {
        wkb::point_bytes(Coord {
            x: n.into(),
            y: 1.0,
        })
    };
    let geometry = GeometryType::planar(epsg.map(|code| Crs::from_epsg(code).unwrap()));
    let fields = vec![
        Field::new("n", DataType::Int32, false),
        geometry.to_field("g", DataType::Binary),
    ];
    let columns: Vec<ArrayRef> = vec![
        Arc::new(Int32Array::from_iter_values(0..rows)),
        Arc::new(BinaryArray::from_iter_values((0..rows).map(point))),
    ];
    RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).unwrap()
}

#[track_caller]
fn assert_invalid(result: Result<LoadSummary>, parts: &[&str]) {
    let Err(Error::InvalidArgument(message)) = result else {
        panic!("{result:?}");
    };
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[tokio::test]
async fn each_mode_does_what_it_says() {
    let lake = Fixture::new().await;
    let summary = lake
        .load(mode(CommitMode::Unspecified), vec![points(5, None)])
        .await
        .unwrap();
    assert_eq!((summary.rows, summary.files), (5, 1));
    assert_eq!(summary.table.unwrap().sort_by.as_deref(), Some("g"));

    let again = lake
        .load(mode(CommitMode::Create), vec![points(5, None)])
        .await;
    assert!(matches!(again, Err(Error::AlreadyExists(_))));
    lake.load(mode(CommitMode::Append), vec![points(2, None)])
        .await
        .unwrap();
    assert_eq!(lake.rows().await, Some(7));
    lake.load(mode(CommitMode::Replace), vec![points(0, Some(3857))])
        .await
        .unwrap();
    assert_eq!(lake.rows().await, Some(0));
}

#[tokio::test]
async fn the_sort_key_stays_with_the_table() {
    let lake = Fixture::new().await;
    let sorted = |sort| LoadOptions {
        sort,
        ..mode(CommitMode::Append)
    };
    for sort in [Some(Sort::Column("N".into())), None] {
        let summary = lake
            .load(sorted(sort), vec![points(3, None)])
            .await
            .unwrap();
        assert_eq!(summary.table.unwrap().sort_by.as_deref(), Some("n"));
    }
    let other = lake
        .load(sorted(Some(Sort::Unsorted(true))), vec![points(3, None)])
        .await;
    assert_invalid(other, &["--sort-by n"]);
}

#[tokio::test]
async fn an_append_matches_columns_by_name_type_and_crs() {
    let lake = Fixture::new().await;
    let append = async |batch| lake.load(mode(CommitMode::Append), vec![batch]).await;
    append(points(1, Some(3857))).await.unwrap();
    append(points(1, None).project(&[1, 0]).unwrap())
        .await
        .unwrap();
    let with_wkt = |n: ArrayRef| {
        let wkt = Arc::new(StringViewArray::from(vec!["POINT(1 2)"]));
        RecordBatch::try_from_iter([("n", n), ("g", wkt)]).unwrap()
    };
    append(with_wkt(Arc::new(Int32Array::from(vec![None]))))
        .await
        .unwrap();

    assert_invalid(
        append(points(1, Some(4326))).await,
        &["\"g\"", "EPSG:4326", "EPSG:3857"],
    );
    assert_invalid(
        append(with_wkt(Arc::new(Float32Array::from(vec![1.0])))).await,
        &["\"n\"", "Float32", "Int32"],
    );
    assert_eq!((lake.rows().await, lake.files().len()), (Some(3), 3));
}

#[tokio::test]
async fn a_bad_row_from_a_client_is_named() {
    let lake = Fixture::new().await;
    let good = points(2, None);
    let junk = Arc::new(BinaryArray::from_iter_values([&[][..], &[1, 1]]));
    let bad = RecordBatch::try_new(good.schema(), vec![good.column(0).clone(), junk]).unwrap();
    let result = lake.load(mode(CommitMode::Create), vec![good, bad]).await;
    assert_invalid(result, &["\"g\"", "row 3", "WKB"]);
    assert_eq!((lake.rows().await, lake.files()), (None, vec![]));
}

#[tokio::test]
async fn a_client_that_fails_or_hangs_up_commits_nothing() {
    let lake = Fixture::new().await;
    // Unsorted rows are written as they come, so there are files to clean up.
    let options = LoadOptions {
        sort: Some(Sort::Unsorted(true)),
        row_group_rows: Some(100),
        ..mode(CommitMode::Create)
    };
    let batch = points(20_000, None);
    let rows = || stream::iter([Ok(batch.clone()), Ok(batch.clone())]);

    let failure = Error::Internal("the disk broke".into());
    let failing = rows().chain(stream::iter([Err(failure.clone())]));
    let result = lake
        .client
        .load_batches(options.clone(), batch.schema(), failing, |_| {})
        .await;
    assert_eq!(result, Err(failure));
    assert_eq!((lake.rows().await, lake.files()), (None, vec![]));

    let has_read = Notify::new();
    let endless = rows().chain(stream::pending());
    tokio::select! {
        result = lake.client.load_batches(options, batch.schema(), endless, |so_far| {
            if so_far.rows_read == 40_000 {
                has_read.notify_one();
            }
        }) => panic!("{result:?}"),
        () = has_read.notified() => {}
    }
    lake.load(mode(CommitMode::Create), vec![points(1, None)])
        .await
        .unwrap();
    let cleaned_up = async {
        while lake.files().len() != 1 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), cleaned_up)
        .await
        .unwrap();
    assert_eq!(lake.rows().await, Some(1));
}

#[tokio::test]
async fn of_racing_creates_one_wins_and_only_its_files_stay() {
    let lake = Fixture::new().await;
    let loads = (0..4).map(|_| lake.load(mode(CommitMode::Create), vec![points(1000, None)]));
    let results = futures::future::join_all(loads).await;
    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 1);
    assert_eq!((lake.rows().await, lake.files().len()), (Some(1000), 1));
}

#[tokio::test]
async fn a_server_opens_no_source_unless_it_is_allowed_to() {
    let lake = Fixture::new().await;
    let path = lake.folder.path().join("a.geojson");
    std::fs::write(&path, r#"{"type":"Point","coordinates":[1,2]}"#).unwrap();
    let sources = vec![path.display().to_string()];
    let result = lake
        .client
        .load_sources(mode(CommitMode::Create), sources, |_| {})
        .await;
    assert!(
        matches!(result, Err(Error::PermissionDenied(_))),
        "{result:?}"
    );
}

#[tokio::test]
async fn the_shipped_client_appends_once() {
    let lake = Fixture::new().await;
    for again in [false, true] {
        let summary = append::add_places(&lake.url, "first".into()).await.unwrap();
        assert_eq!(
            (summary.already_committed, summary.table.unwrap().rows),
            (again, 2)
        );
    }
}

#[tokio::test]
async fn upserts_compaction_and_vacuum_leave_one_row_for_each_key() {
    let lake = Fixture::new().await;
    let upsert = LoadOptions {
        key: Some("n".into()),
        row_group_rows: Some(10),
        ..mode(CommitMode::Upsert)
    };
    lake.load(upsert.clone(), vec![points(100, None)])
        .await
        .unwrap();
    let racing = [(5, 1), (5, 1), (20, 10), (95, 10)];
    let loads = racing
        .map(|(first, rows)| lake.load(upsert.clone(), vec![points(105, None).slice(first, rows)]));
    futures::future::try_join_all(loads).await.unwrap();
    assert_eq!(lake.rows().await, Some(105));

    assert_eq!(
        lake.client.compact("t", false).await.unwrap().files_written,
        1
    );
    let request = VacuumRequest {
        table: None,
        keep_ms: Some(0),
        force: true,
    };
    assert_eq!(lake.client.vacuum(request).await.unwrap().unknown_count, 0);
    assert_eq!(lake.files().len(), 1);
    let all = lake.load(upsert, vec![points(105, None)]).await.unwrap();
    assert_eq!((all.rows_removed, lake.rows().await), (105, Some(105)));
}

#[tokio::test]
async fn periods_stay_apart_when_their_rows_do_not_fit_in_memory() {
    let lake = Fixture::with_memory(Some(1 << 20)).await;
    // Days from 1969-12-22 to 1970-02-09, and some rows with none.
    let days = (0..60_000).map(|n| (n % 51 < 50).then_some(n % 51 - 10));
    let days =
        RecordBatch::try_from_iter([("day", Arc::new(Date32Array::from_iter(days)) as _)]).unwrap();
    let options = LoadOptions {
        partitioning: Some("day:month".parse().unwrap()),
        ..mode(CommitMode::Create)
    };
    lake.load(options, vec![days; 3]).await.unwrap();
    let files = lake
        .catalog
        .changes("t", 0)
        .await
        .unwrap()
        .unwrap()
        .added_files;
    let rows: Vec<_> = files.iter().map(|file| file.rows / 3).collect();
    assert_eq!(rows, [1176, 11_770, 36_470, 10_584]);
}

#[tokio::test]
async fn rows_planned_before_a_rename_do_not_bring_the_old_column_back() {
    let lake = Fixture::new().await;
    let first = lake
        .load(mode(CommitMode::Create), vec![points(1, None)])
        .await
        .unwrap();
    let changes = vec![ColumnChange {
        column: "n".into(),
        change: Some(column_change::Change::RenameTo("m".into())),
    }];
    let rename = Change::Columns(ColumnChanges { changes });
    lake.client.alter("t", rename).await.unwrap();
    let planned = LoadOptions {
        base_snapshot: first.snapshot,
        ..mode(CommitMode::Append)
    };
    let result = lake.load(planned, vec![points(1, None)]).await;
    assert!(matches!(result, Err(Error::Conflict(_))), "{result:?}");
}
