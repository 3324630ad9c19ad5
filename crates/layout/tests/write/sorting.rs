//! The order of the rows, and how they are cut.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray, UInt64Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Schema};
use quadlake_geometry::Bbox;
use quadlake_geometry::field::GeometryType;
use quadlake_layout::{SortBy, WriteOptions};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::{Written, buildings, from_wkt, options, rectangles, table_of, write};

const AMPLE: usize = 1 << 30;
const SCARCE: usize = 1 << 20;

fn assert_same_rows(written: &Written, table: &RecordBatch) {
    let mut ids = written.ids();
    let indices = UInt64Array::from_iter_values(ids.iter().map(|&id| id as u64));
    for (found, column) in written.rows.columns().iter().zip(table.columns()) {
        assert_eq!(found, &take(column, &indices, None).unwrap());
    }
    ids.sort_unstable();
    assert!(ids.into_iter().eq(0..table.num_rows()));
}

fn union(boxes: &[Bbox], ids: &[usize]) -> Bbox {
    Bbox::around(ids.iter().map(|&id| boxes[id]))
}

/// Each row group's ids, after checking its summary's box against them.
fn ids_by_group(written: &Written, boxes: &[Bbox]) -> Vec<Vec<usize>> {
    let mut ids = written.ids().into_iter();
    let groups = written.groups().map(|group| {
        let members: Vec<usize> = ids.by_ref().take(group.rows as usize).collect();
        assert_eq!(
            group.columns[1].geometry.unwrap().bbox,
            union(boxes, &members)
        );
        members
    });
    groups.collect()
}

/// How many of the runs of rows a window on a building hits, on average.
fn mean_hits<'a>(buildings: &[Bbox], all: &[Bbox], runs: impl Iterator<Item = &'a [usize]>) -> f64 {
    let cells: Vec<Bbox> = runs.map(|ids| union(all, ids)).collect();
    let windows: Vec<&Bbox> = buildings.iter().step_by(buildings.len() / 300).collect();
    let hits = |window: &&Bbox| cells.iter().filter(|cell| cell.intersects(window)).count();
    windows.iter().map(hits).sum::<usize>() as f64 / windows.len() as f64
}

#[tokio::test]
async fn row_groups_barely_overlap_in_memory_and_when_spilled() {
    let shuffled = buildings(20_000);
    let mut west_to_east = shuffled.clone();
    west_to_east.sort_by(|a, b| a.xmin.total_cmp(&b.xmin));
    for (boxes, memory) in [
        (&shuffled, AMPLE),
        (&shuffled, SCARCE),
        (&west_to_east, SCARCE),
    ] {
        let table = rectangles(boxes);
        let written = write(&table, options(500, memory)).await;
        assert_same_rows(&written, &table);
        let groups = ids_by_group(&written, boxes);
        assert!(groups.len() <= 60 && groups.iter().all(|ids| ids.len() <= 500));
        let hits = mean_hits(boxes, boxes, groups.iter().map(Vec::as_slice));
        assert!(hits < 1.05, "{hits} row groups with a limit of {memory}");
    }
}

#[tokio::test]
async fn pages_and_runs_are_disjoint_too() {
    let boxes = buildings(16_384);
    let ids = write(&rectangles(&boxes), options(4096, AMPLE)).await.ids();
    for run in [1024, 64, 8] {
        let hits = mean_hits(&boxes, &boxes, ids.chunks(run));
        assert!(hits < 1.1, "{hits} runs of {run}");
    }
}

#[tokio::test]
async fn consecutive_row_groups_are_neighbours() {
    let mut rng = StdRng::seed_from_u64(1);
    let mut coordinate = || rng.random_range(0.0..1000.0);
    let boxes: Vec<Bbox> = (0..12_000)
        .map(|_| Bbox::point(coordinate(), coordinate()))
        .collect();
    let written = write(&rectangles(&boxes), options(250, AMPLE)).await;
    for pair in ids_by_group(&written, &boxes).windows(2) {
        assert!(union(&boxes, &pair[0]).distance(&union(&boxes, &pair[1])) < 30.0);
    }
}

#[tokio::test]
async fn outsized_geometries_get_row_groups_of_their_own() {
    let small = buildings(20_000);
    let mut boxes = small.clone();
    for index in (0..boxes.len()).step_by(100) {
        boxes[index] = boxes[index].grow(2e5);
    }
    let table = rectangles(&boxes);
    for memory in [AMPLE, SCARCE] {
        let written = write(&table, options(500, memory)).await;
        assert_same_rows(&written, &table);
        let (coarse, fine): (Vec<_>, Vec<_>) = ids_by_group(&written, &boxes)
            .into_iter()
            .partition(|ids| ids.iter().any(|id| id % 100 == 0));
        assert_eq!(coarse.len(), 1);
        assert!(coarse[0].iter().all(|id| id % 100 == 0));
        assert!(mean_hits(&small, &boxes, fine.iter().map(Vec::as_slice)) < 1.05);
    }
}

#[tokio::test]
async fn equal_null_empty_and_extreme_geometries_spill_and_survive() {
    let kinds = [
        "POINT (1 1)",
        "",
        "POINT (1 1)",
        "POLYGON EMPTY",
        "LINESTRING (-1e308 0, 1e308 1e308)",
    ];
    let texts: Vec<&str> = kinds.into_iter().cycle().take(30_000).collect();
    let table = table_of(&GeometryType::default(), from_wkt(&texts));
    let written = write(&table, options(1000, 0)).await;
    assert_same_rows(&written, &table);
    let columns = || written.groups().map(|group| &group.columns[1]);
    assert_eq!(columns().map(|column| column.null_count).sum::<u64>(), 6000);
    assert_eq!(
        columns()
            .map(|column| column.geometry.unwrap().empty_count)
            .sum::<u64>(),
        6000
    );
}

#[tokio::test]
async fn any_row_group_size_keeps_every_row() {
    for (rows, row_group_rows) in [
        (1, 1),
        (2, 1),
        (7, 2),
        (70, 1),
        (101, 3),
        (300, 17),
        (9, usize::MAX),
    ] {
        let table = rectangles(&buildings(rows));
        let written = write(&table, options(row_group_rows, AMPLE)).await;
        assert_same_rows(&written, &table);
        assert!(
            written
                .groups()
                .all(|group| group.rows as usize <= row_group_rows)
        );
        assert!(written.files.iter().all(|file| file.row_groups.len() <= 64));
    }
}

#[tokio::test]
async fn an_attribute_sorts_rising_with_nulls_last() {
    let mut rng = StdRng::seed_from_u64(3);
    let name = |_| match rng.random_range(0..10) {
        0 => None,
        1..6 => Some("most common".to_string()),
        _ => Some(rng.random_range(0..5000).to_string()),
    };
    let names: StringArray = (0..30_000).map(name).collect();
    let mut expected: Vec<_> = names.iter().collect();
    expected.sort_by_key(|name| (name.is_none(), *name));
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..30_000));
    let table =
        RecordBatch::try_from_iter([("id", ids), ("name", Arc::new(names.clone()))]).unwrap();
    for memory in [AMPLE, 0] {
        let by_name = WriteOptions {
            sort_by: SortBy::Column("name".into()),
            ..options(1000, memory)
        };
        let written = write(&table, by_name).await;
        assert_same_rows(&written, &table);
        assert!(
            written
                .rows
                .column(1)
                .as_string::<i32>()
                .iter()
                .eq(expected.iter().copied())
        );
    }
}

#[tokio::test]
async fn unsorted_rows_keep_their_order_in_full_row_groups() {
    let unsorted = WriteOptions {
        sort_by: SortBy::None,
        ..options(1000, SCARCE)
    };
    let written = write(&rectangles(&buildings(20_000)), unsorted).await;
    assert!(written.ids().into_iter().eq(0..20_000));
    assert!(written.groups().all(|group| group.rows == 1000));
}

#[tokio::test]
async fn large_rows_make_small_row_groups_and_pages() {
    let table = rectangles(&buildings(200));
    let mut fields = table.schema().fields().to_vec();
    fields.push(Arc::new(Field::new("text", DataType::Utf8, false)));
    let mut columns = table.columns().to_vec();
    columns.push(Arc::new(StringArray::new_repeated(
        "x".repeat(100_000),
        200,
    )));
    let table = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).unwrap();
    for memory in [AMPLE, 16 << 20] {
        let written = write(&table, options(16_384, memory)).await;
        assert_same_rows(&written, &table);
        assert!(
            written
                .groups()
                .all(|group| group.columns[2].uncompressed_bytes < 8_500_000)
        );
        let id_pages = written.metadata[0].offset_index().unwrap()[0][0].page_locations();
        assert_eq!(id_pages[1].first_row_index, 2);
    }
}
