//! What every catalog must do, whatever keeps its data and however it is reached.

mod history;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_schema::{DataType, Field, Schema};
use futures::future::join_all;
use quadlake_rpc::v1::CommitMode::{Append, Create, Replace};
use quadlake_rpc::v1::{self, CommitMode};
use quadlake_rpc::{CatalogClient, Error, encode_schema};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::Backend;
pub use history::*;

/// Makes a test of each case, in a module of this name, on the backend that a future gives.
#[macro_export]
macro_rules! run_suite {
    ($backend:ident: $make:expr) => {
        mod $backend {
            $crate::run_suite!(@cases $make;
                a_commit_is_read_back_by_another_process,
                a_missing_table_or_file_is_not_found,
                a_commit_over_several_tables_is_all_or_nothing,
                simultaneous_appends_all_succeed,
                one_of_simultaneous_creates_wins,
                appends_merge_their_columns_into_the_tables,
                column_ids_are_stable_and_never_reused,
                unsound_writes_are_refused,
                changes_from_any_snapshot_lead_to_the_latest_files,
                long_listings_are_complete,
                a_lease_commits_once_and_not_after_its_end,
                a_request_id_commits_once,
                the_leases_of_one_commit_are_spent_together,
                changes_of_rows_conflict_with_each_other_but_not_with_appends,
                a_file_expires_when_no_kept_state_has_it
            );
        }
    };
    (@cases $make:expr; $($case:ident),*) => {$(
        #[tokio::test]
        async fn $case() {
            $crate::suite::$case(&$make.await).await;
        }
    )*};
}

/// A write of new files, each with two row groups of ten rows, in columns of integers.
pub fn write(table: &str, mode: CommitMode, columns: &[&str], files: usize) -> v1::TableWrite {
    static FILES: AtomicU64 = AtomicU64::new(0);
    let fields: Vec<_> = columns
        .iter()
        .map(|name| Field::new(*name, DataType::Int64, true))
        .collect();
    let row_group = |value| v1::RowGroup {
        rows: 10,
        bytes: 40,
        columns: vec![stats(value, value, 1); columns.len()],
    };
    let file = |_| v1::NewFile {
        path: format!("{table}/{}.parquet", FILES.fetch_add(1, Ordering::Relaxed)),
        bytes: 100,
        footer_length: 20,
        row_groups: vec![row_group(-3), row_group(7)],
        ..Default::default()
    };
    v1::TableWrite {
        name: table.into(),
        mode: mode.into(),
        arrow_ipc_schema: encode_schema(&Schema::new(fields)).unwrap(),
        sort_by: columns.first().map(|&name| name.into()),
        files: (0..files).map(file).collect(),
        ..Default::default()
    }
}

fn stats(min: i64, max: i64, nulls: u64) -> v1::ColumnStats {
    let bound = |value| {
        Some(v1::Bound {
            value: Some(v1::bound::Value::Signed(value)),
        })
    };
    v1::ColumnStats {
        null_count: Some(nulls),
        min: bound(min),
        max: bound(max),
        ..Default::default()
    }
}

pub async fn commit(client: &CatalogClient, write: v1::TableWrite) -> v1::Table {
    client.commit(vec![write]).await.unwrap().tables.remove(0)
}

pub async fn a_commit_is_read_back_by_another_process(backend: &Backend) {
    let (writer, reader) = (backend.client().await, backend.client().await);
    assert_eq!(writer.id().await, reader.id().await);
    let written = write("t", Create, &["a", "b"], 3);
    let table = commit(&writer, written.clone()).await;
    assert_eq!(
        (table.rows, table.bytes, table.files, table.row_groups),
        (60, 300, 3, 6)
    );
    assert_eq!(table.sort_by.as_deref(), Some("a"));
    assert_eq!(table.arrow_schema().unwrap().field(1).name(), "b");
    assert_eq!(reader.table("t").await.unwrap().as_ref(), Some(&table));
    assert_eq!(reader.changes("t", table.snapshot).await, Ok(None));

    let changes = reader.changes("t", 0).await.unwrap().unwrap();
    assert_eq!(changes.table, table);
    let file = &changes.added_files[2];
    assert_eq!(file.path, written.files[2].path);
    assert_eq!(
        (file.bytes, file.footer_length, file.rows, file.row_groups),
        (100, 20, 20, 2)
    );
    assert_eq!(file.schema_id, table.schema_id());
    assert_eq!(file.columns, [stats(-3, 7, 2), stats(-3, 7, 2)]);

    // A query that began before a replace still finds its row groups.
    commit(&writer, write("t", Replace, &["c"], 0)).await;
    assert_eq!(
        reader.row_groups(&[file.id], file.schema_id).await.unwrap()[0],
        written.files[2].row_groups
    );
}

pub async fn a_missing_table_or_file_is_not_found(backend: &Backend) {
    let client = backend.client().await;
    commit(&client, write("t", Create, &["a"], 0)).await;
    for name in ["T", "t' OR '1' = '1", "%", "", "t\0"] {
        assert_eq!(client.table(name).await, Ok(None));
        assert!(matches!(
            client.changes(name, 0).await,
            Err(Error::NotFound(_))
        ));
    }
    assert!(matches!(
        client.row_groups(&[u64::MAX], 0).await,
        Err(Error::NotFound(_))
    ));
}

pub async fn a_commit_over_several_tables_is_all_or_nothing(backend: &Backend) {
    let client = backend.client().await;
    let both = vec![write("a", Create, &["x"], 1), write("b", Create, &["x"], 1)];
    let committed = client.commit(both).await.unwrap();
    assert!(
        committed
            .tables
            .iter()
            .all(|table| table.snapshot == committed.snapshot)
    );

    let failing = vec![
        write("new", Create, &["x"], 1),
        write("a", Replace, &["y"], 1),
        write("b", Create, &["x"], 1),
    ];
    assert!(matches!(
        client.commit(failing).await,
        Err(Error::AlreadyExists(_))
    ));
    assert_eq!(client.tables().await.unwrap(), committed.tables);
    assert_eq!(
        client
            .changes("a", 0)
            .await
            .unwrap()
            .unwrap()
            .added_files
            .len(),
        1
    );
    let next = commit(&client, write("a", Append, &["x"], 1)).await;
    assert_eq!(next.snapshot, committed.snapshot + 1);
}

pub async fn simultaneous_appends_all_succeed(backend: &Backend) {
    let clients = join_all((0..4).map(|_| backend.client())).await;
    let appends = (0..24).map(|i| commit(&clients[i % 4], write("t", Append, &["a"], 2)));
    let mut sizes: Vec<_> = join_all(appends)
        .await
        .iter()
        .map(|t| (t.snapshot, t.files))
        .collect();
    sizes.sort_unstable();
    assert_eq!(sizes, (1..=24).map(|n| (n, 2 * n)).collect::<Vec<_>>());
    assert_eq!(
        clients[0]
            .changes("t", 0)
            .await
            .unwrap()
            .unwrap()
            .added_files
            .len(),
        48
    );
}

pub async fn one_of_simultaneous_creates_wins(backend: &Backend) {
    let clients = join_all((0..4).map(|_| backend.client())).await;
    let creates = clients
        .iter()
        .map(|client| client.commit(vec![write("t", Create, &["a"], 1)]));
    let results = join_all(creates).await;
    let refused = results
        .iter()
        .filter(|result| matches!(result, Err(Error::AlreadyExists(_))));
    assert_eq!(refused.count(), 3);
    assert_eq!(clients[0].table("t").await.unwrap().unwrap().files, 1);
}

pub async fn appends_merge_their_columns_into_the_tables(backend: &Backend) {
    let client = backend.client().await;
    let first = commit(&client, write("t", Create, &["a", "b"], 1)).await;
    let append = |columns| v1::TableWrite {
        sort_by: None,
        base_schema_id: first.schema_id(),
        ..write("t", Append, columns, 1)
    };
    let rename = v1::TableWrite {
        base_snapshot: first.snapshot,
        base_schema_id: first.schema_id(),
        column_ids: vec![1],
        ..write("t", CommitMode::Alter, &["z"], 0)
    };
    commit(&client, rename).await;
    let error = client.commit(vec![append(&["a", "b"])]).await.unwrap_err();
    assert!(
        matches!(&error, Error::Conflict(text) if text.contains("\"b\"")),
        "{error}"
    );
    commit(&client, append(&["c", "a"])).await;
    let table = commit(&client, append(&["a", "d", "c"])).await;
    assert_eq!(table.schema.as_ref().unwrap().column_ids, [1, 3, 4]);
    assert_eq!(table.sort_by.as_deref(), Some("z"));

    let changes = client.changes("t", first.snapshot).await.unwrap().unwrap();
    assert!(changes.from_scratch);
    let oldest = &changes.added_files[0];
    let nulls = |columns: &[v1::ColumnStats]| -> Vec<_> {
        columns
            .iter()
            .flat_map(|column| column.null_count)
            .collect()
    };
    assert_eq!(nulls(&oldest.columns), [2, 20, 20]);
    let groups = client.row_groups(&[oldest.id], table.schema_id()).await;
    assert_eq!(nulls(&groups.unwrap()[0][0].columns), [1, 10, 10]);
    let (mapping, schema) = (
        oldest.mapping.as_ref().unwrap(),
        table.arrow_schema().unwrap(),
    );
    assert_eq!(mapping.stored(schema.field(0)).unwrap().name(), "a");
    assert_eq!(mapping.stored(schema.field(1)), None);
}

pub async fn column_ids_are_stable_and_never_reused(backend: &Backend) {
    let client = backend.client().await;
    let replace = async |columns| {
        commit(&client, write("t", Replace, columns, 0))
            .await
            .schema
            .unwrap()
    };
    let first = replace(&["a", "b", "c"]).await;
    assert_eq!(first.column_ids, [1, 2, 3]);
    assert_eq!(replace(&["a", "b", "c"]).await, first);
    assert_eq!(replace(&["b", "a"]).await.column_ids, [2, 1]);
    let last = replace(&["a", "c", "d"]).await;
    assert_eq!(last.column_ids, [1, 4, 5]);
    assert_ne!(last.id, first.id);
}

pub async fn unsound_writes_are_refused(backend: &Backend) {
    let client = backend.client().await;
    let sound = write("t", Append, &["a"], 1);
    let mut unsound = vec![
        vec![],
        vec![write("t", Append, &["a"], 1), write("t", Append, &["a"], 1)],
        vec![write("../t", Create, &["a"], 0)],
        vec![write("t", CommitMode::Unspecified, &["a"], 0)],
        vec![write("t", Create, &[], 0)],
        vec![write("t", Create, &["a", "a"], 0)],
        vec![v1::TableWrite {
            sort_by: Some("z".into()),
            ..sound.clone()
        }],
        vec![v1::TableWrite {
            arrow_ipc_schema: "not a schema".into(),
            ..sound.clone()
        }],
        vec![v1::TableWrite {
            files: write("t", Append, &["a", "b"], 1).files,
            ..sound.clone()
        }],
    ];
    for path in [
        "/t/f",
        "t/../u/f",
        "t/..\\f",
        "u/f",
        "tt/f",
        "t",
        "t/",
        "file:///t/f",
    ] {
        let mut foreign = sound.clone();
        foreign.files[0].path = path.into();
        unsound.push(vec![foreign]);
    }
    for writes in unsound {
        let result = client.commit(writes.clone()).await;
        assert!(
            matches!(result, Err(Error::InvalidArgument(_))),
            "{writes:?}: {result:?}"
        );
    }
    assert_eq!(client.tables().await, Ok(vec![]));

    commit(&client, sound.clone()).await;
    assert!(matches!(
        client.commit(vec![sound]).await,
        Err(Error::AlreadyExists(_))
    ));
}

/// A reader's copy of a table's files, kept up to date by differences alone.
#[derive(Clone, Default)]
struct Follower {
    snapshot: u64,
    paths: BTreeMap<u64, String>,
}

impl Follower {
    async fn catch_up(&mut self, client: &CatalogClient, table: &str) -> Vec<String> {
        if let Some(changes) = client.changes(table, self.snapshot).await.unwrap() {
            if changes.from_scratch {
                self.paths.clear();
            }
            for id in changes.removed_file_ids {
                assert!(
                    self.paths.remove(&id).is_some(),
                    "file {id} was never listed"
                );
            }
            for file in changes.added_files {
                assert_eq!(self.paths.insert(file.id, file.path), None);
            }
            assert_eq!(changes.table.files, self.paths.len() as u64);
            self.snapshot = changes.table.snapshot;
        }
        self.paths.values().cloned().collect()
    }
}

fn paths(write: &v1::TableWrite) -> Vec<String> {
    write.files.iter().map(|file| file.path.clone()).collect()
}

pub async fn changes_from_any_snapshot_lead_to_the_latest_files(backend: &Backend) {
    let client = backend.client().await;
    let mut random = StdRng::seed_from_u64(7);
    let mut expected = Vec::new();
    let mut followers = vec![Follower::default()];
    for _ in 0..25 {
        let mode = if random.random_bool(0.3) {
            Replace
        } else {
            Append
        };
        let next = write("t", mode, &["a"], random.random_range(0..4));
        if mode == Replace {
            expected.clear();
        }
        expected.extend(paths(&next));
        commit(&client, next).await;
        commit(&client, write("other", mode, &["a"], 1)).await;

        let mut latest = Follower::default();
        for follower in &followers {
            latest = follower.clone();
            assert_eq!(latest.catch_up(&client, "t").await, expected);
        }
        followers.push(latest);
    }
}

pub async fn long_listings_are_complete(backend: &Backend) {
    let client = backend.client().await;
    let mut follower = Follower::default();
    for files in [2048, 1100] {
        let next = write("t", Replace, &["a"], files);
        let expected = paths(&next);
        commit(&client, next).await;
        assert_eq!(follower.catch_up(&client, "t").await, expected);
    }
    let ids: Vec<_> = follower.paths.into_keys().take(300).collect();
    let schema_id = client.table("t").await.unwrap().unwrap().schema_id();
    assert_eq!(client.row_groups(&ids, schema_id).await.unwrap().len(), 300);

    let names: Vec<_> = (0..300).map(|n| format!("many_{n:03}")).collect();
    let writes = names.iter().map(|name| write(name, Create, &["a"], 0));
    client.commit(writes.collect()).await.unwrap();
    let listed: Vec<_> = client
        .tables()
        .await
        .unwrap()
        .into_iter()
        .map(|t| t.name)
        .collect();
    assert_eq!(listed, [names, vec!["t".into()]].concat());
}
