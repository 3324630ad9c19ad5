//! What scans do not read, and what they say about it.

use datafusion::common::ScalarValue;
use datafusion_proto::physical_plan::{
    DefaultPhysicalExtensionCodec, DefaultPhysicalProtoConverter,
};
use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use quadlake_geometry::Bbox;

use super::*;
use crate::catalog::Table;
use crate::scan::ScanExec;

const NEAR_ORIGIN: &str = "ST_GeomFromText('POLYGON((0.5 0.5,2.5 0.5,0.5 0.6,0.5 0.5))')";

/// Two files far apart, each of 16 row groups of 4 pages, from x = 0 and from x = 1000.
async fn two_files() -> (TestWarehouse, Arc<Table>) {
    let warehouse = TestWarehouse::new().await;
    warehouse.append("t", &squares(0, 32), 64).await;
    let table = warehouse.append("t", &squares(1000, 32), 64).await;
    (warehouse, table)
}

/// A metric of the scan that a plan's first inputs lead to.
fn metric(mut plan: &Arc<dyn ExecutionPlan>, name: &str) -> usize {
    while let Some(input) = plan.children().first() {
        plan = input;
    }
    plan.metrics()
        .unwrap()
        .sum_by_name(name)
        .unwrap()
        .as_usize()
}

#[tokio::test]
async fn a_small_shape_reads_one_page_of_each_column() {
    let (_, table) = two_files().await;
    let context = context(table);
    let parameter = format!("SELECT {NEAR_ORIGIN}");
    let parameter = context
        .sql(&parameter)
        .await
        .unwrap()
        .collect()
        .await
        .unwrap();
    let parameter = ScalarValue::try_from_array(parameter[0].column(0), 0).unwrap();
    let subquery = format!("(SELECT {NEAR_ORIGIN} FROM t WHERE id = 16000 LIMIT 1)");
    for shape in [NEAR_ORIGIN, "$1", &subquery] {
        let sql = format!("SELECT id FROM t WHERE ST_Intersects(g, {shape})");
        let frame = context.sql(&sql).await.unwrap();
        let frame = frame.with_param_values(vec![parameter.clone()]).unwrap();
        let plan = frame.create_physical_plan().await.unwrap();
        assert_eq!(ids(Arc::clone(&plan)).await, [0, 32]);
        let metrics = [
            "files_read",
            "files_skipped",
            "row_groups_read",
            "row_groups_skipped",
        ];
        assert_eq!(
            metrics.map(|name| metric(&plan, name)),
            [1, 1, 1, 31],
            "{sql}"
        );
        // The id, the geometry and the four sides of its covering.
        assert_eq!(metric(&plan, "pages_read"), 6);
        assert_eq!(metric(&plan, "pages_skipped"), 18);
        assert!(metric(&plan, "bytes_read") * 50 < metric(&plan, "bytes_skipped"));
    }
}

#[tokio::test]
async fn attributes_prune_under_or_and_not() {
    let (_, table) = two_files().await;
    let context = context(table);
    let everything = "ST_GeomFromText('POLYGON((-9 -9,500 -9,500 99,-9 99,-9 -9))')";
    for (filter, rows, row_groups) in [
        ("id = 0 OR id = 16000".to_owned(), 2, 2),
        (
            format!("NOT (id > 0 AND NOT ST_Intersects(g, {NEAR_ORIGIN}))"),
            2,
            1,
        ),
        (format!("NOT ST_Intersects(g, {everything})"), 1024, 16),
        ("id IS NULL".to_owned(), 0, 0),
    ] {
        let plan = plan(&context, &format!("SELECT id FROM t WHERE {filter}")).await;
        assert_eq!(ids(Arc::clone(&plan)).await.len(), rows, "{filter}");
        assert_eq!(metric(&plan, "row_groups_read"), row_groups, "{filter}");
    }
}

#[tokio::test]
async fn rows_inside_the_shape_are_not_tested() {
    let (_, table) = two_files().await;
    let columns = ["id".into()];
    let scan = table.window(Bbox::new(-1.0, -1.0, 99.0, 99.0), Some(&columns), 1);
    let scan: Arc<dyn ExecutionPlan> = scan.await.unwrap();
    assert_eq!(ids(Arc::clone(&scan)).await.len(), 1024);
    assert_eq!(metric(&scan, "pages_read"), 16 * 4);
}

#[tokio::test]
async fn a_top_k_skips_what_cannot_enter_it() {
    let (_, table) = two_files().await;
    let plan = plan(&context(table), "SELECT id FROM t ORDER BY id LIMIT 2").await;
    assert_eq!(ids(Arc::clone(&plan)).await, [0, 1]);
    assert!(metric(&plan, "row_groups_read") <= 16);
}

#[tokio::test]
async fn skipped_and_cached_files_are_not_opened() {
    let (warehouse, table) = two_files().await;
    let window = |x| table.window(Bbox::point(x, 0.0), None, 1);
    // Pages are kept from their second use on.
    for _ in 0..2 {
        assert_eq!(ids(window(0.0).await.unwrap()).await, [0]);
    }
    let files: Vec<_> = warehouse.store.list(None).try_collect().await.unwrap();
    for file in &files {
        warehouse.store.delete(&file.location).await.unwrap();
    }
    assert_eq!(ids(window(0.0).await.unwrap()).await, [0]);
    assert_eq!(ids(window(500.0).await.unwrap()).await, [0; 0]);

    let lost = collect(window(1000.0).await.unwrap(), Arc::default()).await;
    let message = lost.unwrap_err().to_string();
    assert!(
        files
            .iter()
            .any(|file| message.contains(file.location.as_ref())),
        "{message}"
    );
}

#[tokio::test]
async fn the_parts_of_a_scan_travel_and_add_up() {
    let (warehouse, table) = two_files().await;
    let context = context(table);
    let sql = format!("SELECT id FROM t WHERE ST_DWithin(g, {NEAR_ORIGIN}, 30) AND id % 3 = 0");
    let whole = plan(&context, &sql).await;
    let scan = whole.downcast_ref::<ScanExec>().unwrap();
    let (codec, converter) = (
        DefaultPhysicalExtensionCodec {},
        DefaultPhysicalProtoConverter {},
    );
    let (mut found, mut row_groups) = (Vec::new(), 0);
    for part in 0..3 {
        let node = scan
            .with_row_groups(|i| i % 2 == part)
            .to_proto(&codec, &converter);
        let reader = Arc::clone(warehouse.tables.reader());
        let copy = ScanExec::from_proto(
            node.unwrap(),
            reader,
            &context.task_ctx(),
            &codec,
            &converter,
        );
        let copy: Arc<dyn ExecutionPlan> = Arc::new(copy.unwrap());
        assert_eq!(copy.properties().partitioning.partition_count(), 3);
        found.extend(ids(Arc::clone(&copy)).await);
        row_groups += metric(&copy, "row_groups_read") + metric(&copy, "row_groups_skipped");
    }
    found.sort_unstable();
    assert!(found.len() > 50);
    assert_eq!(found, ids(whole).await);
    assert_eq!(row_groups, 32);
}

#[tokio::test]
async fn a_file_that_was_cut_short_is_an_error() {
    let warehouse = TestWarehouse::new().await;
    let table = warehouse.append("t", &squares(0, 4), 8).await;
    let file = warehouse
        .store
        .list(None)
        .try_next()
        .await
        .unwrap()
        .unwrap();
    let bytes = warehouse
        .store
        .get_range(&file.location, 0..file.size - 9)
        .await;
    (warehouse
        .store
        .put(&file.location, bytes.unwrap().into())
        .await)
        .unwrap();
    let scan = table.window(Bbox::point(0.0, 0.0), None, 1).await.unwrap();
    let message = collect(scan, Arc::default()).await.unwrap_err().to_string();
    assert!(
        message.contains(&format!("{}: it is shorter", file.location)),
        "{message}"
    );
}
