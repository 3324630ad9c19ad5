//! The cases about rewriting, going back, and forgetting.

use quadlake_rpc::v1::CommitMode::{self, *};
use quadlake_rpc::{CatalogClient, Error, v1};

use super::{Follower, commit, paths, write};
use crate::Backend;

fn bare(name: &str, mode: CommitMode, base_snapshot: u64) -> v1::TableWrite {
    v1::TableWrite {
        base_snapshot,
        ..write(name, mode, &[], 0)
    }
}

async fn file_ids(client: &CatalogClient) -> Vec<u64> {
    let files = client.changes("t", 0).await.unwrap().unwrap().added_files;
    files.iter().map(|file| file.id).collect()
}

async fn expire(
    client: &CatalogClient,
    table: &str,
    keep_ms: u64,
    force: bool,
) -> v1::ExpireResponse {
    let table = table.into();
    let request = v1::ExpireRequest {
        table,
        keep_ms,
        force,
    };
    client.expire(request).await.unwrap()
}

pub async fn a_lease_commits_once_and_not_after_its_end(backend: &Backend) {
    let client = backend.client().await;
    let lease = client.take_lease("t").await.unwrap();
    client.renew_lease(lease).await.unwrap();
    assert_eq!(expire(&client, "t", 0, true).await.held_leases, [lease]);
    let writes = vec![write("t", Append, &["a"], 1)];
    let first = client.commit_leased(lease, writes.clone()).await.unwrap();
    assert_eq!(client.commit_leased(lease, writes).await, Ok(first));
    assert_eq!(client.release_lease(lease).await, Ok(true));

    let ended = client.take_lease("t").await.unwrap();
    assert_eq!(client.release_lease(ended).await, Ok(false));
    for lease in [ended, 7] {
        let late = client.commit_leased(lease, vec![write("t", Append, &["a"], 1)]);
        assert!(matches!(late.await, Err(Error::FailedPrecondition(_))));
        assert!(client.renew_lease(lease).await.is_err());
    }
    assert_eq!(expire(&client, "t", 0, true).await.ended_leases, [ended]);
    client.forget(vec![], vec![ended]).await.unwrap();
    assert_eq!(expire(&client, "t", 0, true).await, Default::default());
    assert_eq!(file_ids(&client).await.len(), 1);
}

pub async fn the_leases_of_one_commit_are_spent_together(backend: &Backend) {
    let client = backend.client().await;
    let writes = || vec![write("t", Append, &["a"], 1), write("u", Append, &["a"], 1)];
    let first = client.take_lease("t").await.unwrap();
    let ended = client.take_lease("u").await.unwrap();
    client.release_lease(ended).await.unwrap();
    let refused = client.commit_all_leased(first, vec![ended], writes()).await;
    assert!(matches!(refused, Err(Error::FailedPrecondition(_))));

    let second = client.take_lease("u").await.unwrap();
    let committed = client.commit_all_leased(first, vec![second], writes());
    assert_eq!(committed.await.unwrap().snapshot, 1);
    assert_eq!(client.release_lease(second).await, Ok(true));
}

pub async fn a_request_id_commits_once(backend: &Backend) {
    let client = backend.client().await;
    let mut receipt = v1::Receipt {
        request_id: "batch 1".into(),
        rows: 20,
        snapshot: 0,
    };
    let append = || v1::TableWrite {
        receipts: vec![receipt.clone()],
        ..write("t", Append, &["a"], 1)
    };
    let table = commit(&client, append()).await;
    expire(&client, "t", 0, true).await;
    let again = client.commit(vec![append()]).await;
    assert!(matches!(again, Err(Error::AlreadyExists(_))));
    receipt.snapshot = table.snapshot;
    assert_eq!(client.receipt("t", "batch 1").await, Ok(Some(receipt)));
    assert_eq!(client.receipt("u", "batch 1").await, Ok(None));
}

pub async fn changes_of_rows_conflict_with_each_other_but_not_with_appends(backend: &Backend) {
    let client = backend.client().await;
    let base = commit(&client, write("t", Create, &["a"], 3)).await;
    let ids = file_ids(&client).await;
    let removing = async |mode, ids: &[u64]| {
        let write = v1::TableWrite {
            base_snapshot: base.snapshot,
            removed_file_ids: ids.to_vec(),
            ..write("t", mode, &["a"], 0)
        };
        let committed = client.commit(vec![write]).await;
        committed.map(|response| response.tables[0].files)
    };
    commit(&client, write("t", Append, &["a"], 1)).await;
    assert_eq!(removing(Compact, &ids[..1]).await, Ok(3));
    assert!(matches!(
        removing(Delete, &ids[..1]).await,
        Err(Error::Conflict(_))
    ));
    assert_eq!(removing(Upsert, &[]).await, Ok(3));
    assert!(matches!(
        removing(Upsert, &[]).await,
        Err(Error::Conflict(_))
    ));
    assert_eq!(removing(Compact, &ids[1..2]).await, Ok(2));
    commit(&client, bare("t", Restore, base.snapshot)).await;
    assert!(matches!(
        removing(Compact, &ids[2..]).await,
        Err(Error::Conflict(_))
    ));
}

pub async fn a_file_expires_when_no_kept_state_has_it(backend: &Backend) {
    let client = backend.client().await;
    let (old, new) = (
        write("t", Create, &["a"], 2),
        write("t", Replace, &["a"], 1),
    );
    let first = commit(&client, old.clone()).await;
    let mut follower = Follower::default();
    follower.catch_up(&client, "t").await;
    commit(&client, new.clone()).await;
    commit(&client, bare("t", Drop, 0)).await;
    assert_eq!(client.tables().await, Ok(vec![]));
    assert!(matches!(
        client.changes("t", first.snapshot).await,
        Err(Error::NotFound(_))
    ));
    assert_eq!(expire(&client, "t", 60_000, true).await, Default::default());

    let restored = commit(&client, bare("t", Restore, first.snapshot)).await;
    assert_eq!(
        (restored.rows, &restored.schema),
        (first.rows, &first.schema)
    );
    assert_eq!(follower.clone().catch_up(&client, "t").await, paths(&old));
    let rename = v1::TableWrite {
        renamed_from: "t".into(),
        ..bare("u", Rename, 0)
    };
    commit(&client, rename).await;
    let history = client.history("t").await.unwrap();
    let modes: Vec<_> = history.iter().map(v1::Table::mode).collect();
    assert_eq!(modes, [Drop, Restore, Drop, Replace, Create]);

    let pinned = client.snapshot("t", first.snapshot + 1).await.unwrap();
    assert_eq!(pinned.added_files[0].path, new.files[0].path);
    let expired = expire(&client, "t", 0, false).await;
    assert_eq!((expired.expired_snapshots, expired.files), (1, vec![]));
    let expired = expire(&client, "t", 0, true).await.files;
    assert_eq!(
        expired.iter().map(|f| f.path.clone()).collect::<Vec<_>>(),
        paths(&new)
    );
    for snapshot in [first.snapshot, 99] {
        assert!(matches!(
            client.snapshot("t", snapshot).await,
            Err(Error::NotFound(_))
        ));
    }
    let kept = Follower::default().catch_up(&client, "u").await;
    assert_eq!(kept, paths(&old));

    // Only an expired file can be forgotten.
    client.forget((0..20).collect(), vec![]).await.unwrap();
    let all = [paths(&old), paths(&new)].concat();
    assert_eq!(client.unknown_paths(&all).await, Ok(paths(&new)));
    let next = write("t", Create, &["a"], 1);
    commit(&client, next.clone()).await;
    assert_eq!(follower.catch_up(&client, "t").await, paths(&next));
}
