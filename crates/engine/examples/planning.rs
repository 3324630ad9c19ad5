//! Times the planning of a window over a catalog of 100 files and one of 100,000.
//!
//!     cargo run --release -p quadlake-engine --example planning
//!
//! The entries are made up: each file is a unit square of 50 row groups, and none exists. Every
//! window falls somewhere new, so on the large table it nearly always loads a file's row groups.

use std::error::Error;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::datatypes::{DataType, Field, Schema};
use object_store::memory::InMemory;
use quadlake_catalog::Catalog;
use quadlake_engine::catalog::Tables;
use quadlake_engine::{Engine, Statement, session};
use quadlake_geometry::Bbox;
use quadlake_geometry::field::GeometryType;
use quadlake_rpc::{CatalogClient, encode_schema, v1};
use rand::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The one that a server has.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROW_GROUPS: u32 = 50;
const FILES_A_ROW: u32 = 10;
const FILES_A_COMMIT: u32 = 1_000;
const TIMED: Duration = Duration::from_secs(2);

/// Where a file's square begins.
fn corner(file: u32) -> (f64, f64) {
    ((file % FILES_A_ROW).into(), (file / FILES_A_ROW).into())
}

fn row_group(file: u32, index: u32) -> v1::RowGroup {
    let ((x, y), width) = (corner(file), 1.0 / f64::from(ROW_GROUPS));
    let xmin = x + f64::from(index) * width;
    let bbox = v1::BoundingBox {
        xmin,
        ymin: y,
        xmax: xmin + width,
        ymax: y + 1.0,
    };
    let bound = |id: u32| {
        Some(v1::Bound {
            value: Some(v1::bound::Value::Signed(id.into())),
        })
    };
    let column = v1::ColumnStats {
        null_count: Some(0),
        uncompressed_bytes: 1 << 20,
        ..Default::default()
    };
    let ids = v1::ColumnStats {
        min: bound(file),
        max: bound(file + index),
        ..column.clone()
    };
    let geometry = Some(v1::GeometryStats {
        bbox: Some(bbox),
        empty_count: 0,
    });
    let columns = vec![ids, v1::ColumnStats { geometry, ..column }];
    v1::RowGroup {
        rows: 16_384,
        bytes: 1 << 20,
        columns,
    }
}

async fn append(catalog: &CatalogClient, table: &str, files: Range<u32>) -> Result<()> {
    let schema = Schema::new(vec![
        Field::new("id", DataType::Int64, true),
        GeometryType::default().to_field("g", DataType::Binary),
    ]);
    let file = |file| v1::NewFile {
        path: format!("{table}/{file}.parquet"),
        bytes: u64::from(ROW_GROUPS) << 20,
        footer_length: 1 << 16,
        row_groups: (0..ROW_GROUPS).map(|i| row_group(file, i)).collect(),
        ..Default::default()
    };
    let write = v1::TableWrite {
        name: table.into(),
        mode: v1::CommitMode::Append.into(),
        arrow_ipc_schema: encode_schema(&schema)?,
        sort_by: Some("g".into()),
        files: files.map(file).collect(),
        ..Default::default()
    };
    catalog.commit(vec![write]).await?;
    Ok(())
}

async fn append_ten_a_second(catalog: CatalogClient, table: String, first: u32) -> Result<()> {
    let mut clock = tokio::time::interval(Duration::from_millis(100));
    for file in first..u32::MAX {
        clock.tick().await;
        append(&catalog, &table, file..file + 1).await?;
    }
    Ok(())
}

struct Node {
    engine: Engine,
    table: String,
    files: u32,
    rng: StdRng,
}

impl Node {
    /// From the request to a physical plan, by SQL or as a ticket is planned.
    async fn plan(&mut self, by_sql: bool) -> Result<Duration> {
        let (x, y) = corner(self.rng.random_range(0..self.files));
        let (x, y) = (x + self.rng.random::<f64>(), y + self.rng.random::<f64>());
        let (east, north) = (x + 1e-4, y + 1e-4);
        let envelope = format!("ST_MakeEnvelope({x}, {y}, {east}, {north})");
        let sql = format!(
            "SELECT * FROM {} WHERE ST_Intersects(g, {envelope})",
            self.table
        );

        let began = Instant::now();
        if by_sql {
            let query = self.engine.resolve(&Statement::parse(&sql)?, &[]).await?;
            self.engine.plan(&query).await?;
        } else {
            let table = self.engine.tables().table(&self.table).await?;
            let table = table.ok_or("no table")?;
            let scan = table.window(Bbox::new(x, y, east, north), None, 1).await?;
            assert!((1..=4).contains(&scan.row_group_count()));
        }
        Ok(began.elapsed())
    }

    async fn median(&mut self, by_sql: bool) -> Result<Duration> {
        let (began, mut times) = (Instant::now(), Vec::new());
        while began.elapsed() < TIMED {
            times.push(self.plan(by_sql).await?);
        }
        times.sort_unstable();
        Ok(times[times.len() / 2])
    }
}

async fn race() -> Result<()> {
    println!("| files | first ticket | SQL | ticket | SQL, with commits | ticket, with commits |");
    println!("| --- | --- | --- | --- | --- | --- |");
    for files in [100, 100_000] {
        let folder = tempfile::tempdir()?;
        let catalog = Catalog::open(&folder.path().join("catalog"))
            .await?
            .client();
        let table = format!("files_{files}");
        for first in (0..files).step_by(FILES_A_COMMIT as usize) {
            append(&catalog, &table, first..files.min(first + FILES_A_COMMIT)).await?;
        }
        let state = session::builder(session::runtime(None)?).build();
        let store = Arc::new(InMemory::new());
        let tables = Tables::new(catalog.clone(), store, session::cache_bytes(None));
        let mut node = Node {
            engine: Engine::new(state, tables),
            table: table.clone(),
            files,
            rng: StdRng::seed_from_u64(0),
        };
        let mut times = vec![node.plan(false).await?];
        times.extend([node.median(true).await?, node.median(false).await?]);
        let commits = tokio::spawn(append_ten_a_second(catalog, table, files));
        times.extend([node.median(true).await?, node.median(false).await?]);
        commits.abort();
        if let Ok(ended) = commits.await {
            ended?;
        }
        let cells: Vec<_> = times.iter().map(|time| format!("{time:.2?}")).collect();
        println!("| {files} | {} |", cells.join(" | "));
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    // On a worker thread, as in a server.
    tokio::spawn(race()).await?
}
