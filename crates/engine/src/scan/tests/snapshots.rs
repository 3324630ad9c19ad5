//! Which commit a query sees.

use quadlake_geometry::Bbox;
use quadlake_layout::WriteOptions;
use quadlake_rpc::v1::CommitMode;

use super::*;
use crate::catalog::{Table, Tables};

async fn all(table: &Arc<Table>) -> Vec<i64> {
    ids(plan(&context(Arc::clone(table) as _), "SELECT id FROM t").await).await
}

#[tokio::test]
async fn a_table_is_the_latest_commit_and_stays_that() {
    let warehouse = TestWarehouse::new().await;
    let node = Tables::new(warehouse.catalog.clone(), Arc::clone(&warehouse.store), 0);
    let latest = async || node.table("t").await.unwrap().unwrap();
    assert!(node.table("t").await.unwrap().is_none());

    warehouse.append("t", &squares(0, 1), 8).await;
    let first = latest().await;
    warehouse.append("other", &squares(0, 1), 8).await;
    assert!(Arc::ptr_eq(&first, &latest().await));
    assert_eq!(node.names().await.unwrap(), ["other", "t"]);

    warehouse.append("t", &squares(2, 1), 8).await;
    let second = latest().await;
    let other_columns = batch(vec![column("id", Int64Array::from(vec![7]))]);
    (warehouse.write(
        "t",
        &other_columns,
        CommitMode::Replace,
        WriteOptions::default(),
    ))
    .await;

    assert_eq!(all(&latest().await).await, [7]);
    assert_eq!(all(&second).await, [0, 1]);
    assert_eq!(all(&first).await, [0]);
    let listed = node.schemas().await.unwrap();
    assert_eq!(listed[1], ("t".into(), other_columns.schema()));
}

#[tokio::test(flavor = "multi_thread")]
async fn readers_racing_commits_see_each_file_once() {
    let warehouse = TestWarehouse::new().await;
    warehouse.append("t", &squares(0, 1), 8).await;
    let reader = |_| {
        let tables = Arc::clone(&warehouse.tables);
        tokio::spawn(async move {
            let mut seen = 0;
            while seen < 12 {
                let table = tables.table("t").await.unwrap().unwrap();
                let scan = table.window(Bbox::new(0.0, 0.0, 99.0, 9.0), None, 1).await;
                let found = ids(scan.unwrap()).await;
                assert!(found.len() >= seen && found.iter().copied().eq(0..found.len() as i64));
                seen = found.len();
            }
        })
    };
    let readers: Vec<_> = (0..3).map(reader).collect();
    for id in 1..12 {
        warehouse.append("t", &squares(2 * id, 1), 8).await;
    }
    futures::future::try_join_all(readers).await.unwrap();
}

#[tokio::test]
async fn a_bad_window_is_refused_by_name() {
    let table = TestWarehouse::new()
        .await
        .append("t", &squares(0, 1), 8)
        .await;
    let refusal = async |bbox, column: &str| {
        let columns = [column.to_owned()];
        table
            .window(bbox, Some(&columns), 1)
            .await
            .unwrap_err()
            .to_string()
    };
    assert!(
        refusal(Bbox::point(0.0, 0.0), "height")
            .await
            .contains("no column \"height\"")
    );
    for bbox in [
        Bbox::new(1.0, 0.0, 0.0, 1.0),
        Bbox::point(f64::NAN, 0.0),
        Bbox::PLANE,
    ] {
        assert!(
            refusal(bbox, "id")
                .await
                .contains("finite and with min <= max")
        );
    }
}
