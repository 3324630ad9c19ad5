//! A failed write says why and leaves nothing behind.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use arrow::array::{BinaryArray, RecordBatch};
use futures::{StreamExt, stream};
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use quadlake_geometry::field::GeometryType;
use quadlake_layout::{Progress, SortBy, WriteError, WriteOptions, write_table};

use crate::support::{buildings, from_wkt, options, rectangles, table_of, try_write};

fn files_in(folder: &Path) -> usize {
    std::fs::read_dir(folder.join("table")).map_or(0, Iterator::count)
}

/// Options with which files are completed while input still arrives, and the rows written.
fn eager() -> (WriteOptions, Arc<AtomicU64>) {
    let written = Arc::new(AtomicU64::new(0));
    let counter = written.clone();
    let progress =
        move |progress: Progress| counter.store(progress.rows_written, Ordering::Relaxed);
    let options = WriteOptions {
        sort_by: SortBy::None,
        progress: Some(Arc::new(progress)),
        ..options(100, 0)
    };
    (options, written)
}

async fn wait_until(condition: impl Fn() -> bool) {
    while !condition() {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

#[tokio::test]
async fn bad_wkb_is_named_by_row_and_column_and_undoes_the_write() {
    let point = from_wkt(&["POINT (1 2)"]);
    let big_endian = [&[0, 0, 0, 0, 1][..], &[0; 16]].concat();
    for (bad, options) in [
        (&point.value(0)[..9], eager().0),
        (&big_endian, WriteOptions::default()),
    ] {
        let values = (1..=20_000).map(|row| if row == 19_000 { bad } else { point.value(0) });
        let table = table_of(
            &GeometryType::default(),
            BinaryArray::from_iter_values(values),
        );
        let folder = tempfile::tempdir().unwrap();
        let store = Arc::new(LocalFileSystem::new_with_prefix(folder.path()).unwrap());
        let error = try_write(store, &table, options).await.unwrap_err();
        assert!(
            error
                .to_string()
                .starts_with("row 19000, column \"geometry\": "),
            "{error}"
        );
        assert_eq!(files_in(folder.path()), 0);
    }
}

#[tokio::test]
async fn a_failing_source_undoes_the_write() {
    let table = rectangles(&buildings(8000));
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(LocalFileSystem::new_with_prefix(folder.path()).unwrap());
    let (options, written) = eager();
    let failure = stream::once(async {
        wait_until(|| written.load(Ordering::Relaxed) == 8000 && files_in(folder.path()) > 0).await;
        Err(WriteError::InvalidInput("the source broke".into()))
    });
    let batches = stream::iter([Ok(table.clone())]).chain(failure);
    let result = write_table(store, &"table".into(), table.schema(), batches, options).await;
    assert_eq!(result.unwrap_err().to_string(), "the source broke");
    assert_eq!(files_in(folder.path()), 0);
}

#[tokio::test]
async fn a_dropped_write_is_undone() {
    let table = rectangles(&buildings(8000));
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(LocalFileSystem::new_with_prefix(folder.path()).unwrap());
    let batches =
        stream::iter([Ok::<RecordBatch, WriteError>(table.clone())]).chain(stream::pending());
    let prefix = "table".into();
    tokio::select! {
        _ = write_table(store, &prefix, table.schema(), batches, eager().0) => panic!("the input has no end"),
        () = wait_until(|| files_in(folder.path()) > 0) => {}
    }
    let emptied = wait_until(|| files_in(folder.path()) == 0);
    tokio::time::timeout(Duration::from_secs(120), emptied)
        .await
        .unwrap();
}

#[tokio::test]
async fn a_store_that_fails_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("table"), "in the way").unwrap();
    let store = Arc::new(LocalFileSystem::new_with_prefix(folder.path()).unwrap());
    let error = try_write(store, &rectangles(&buildings(10)), WriteOptions::default())
        .await
        .unwrap_err();
    assert!(
        error.to_string().starts_with("cannot store a data file"),
        "{error}"
    );
}

#[tokio::test]
async fn no_rows_give_no_files_and_bad_options_are_refused() {
    let (store, table) = (Arc::new(InMemory::new()), rectangles(&[]));
    assert_eq!(
        try_write(store.clone(), &table, WriteOptions::default())
            .await
            .unwrap(),
        []
    );
    let by_nothing = WriteOptions {
        sort_by: SortBy::Column("nothing".into()),
        ..WriteOptions::default()
    };
    for options in [by_nothing, options(0, 1 << 20)] {
        assert!(
            try_write(store.clone(), &table, options)
                .await
                .unwrap_err()
                .is_invalid_input()
        );
    }
}
