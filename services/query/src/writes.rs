//! Runs SQL that changes tables, by way of the ingest service.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt};
use quadlake_engine::{Engine, Load, Request, Write};
use quadlake_rpc::v1::CommitMode;
use quadlake_rpc::{Caller, Channel, Error, IngestClient, Result, Right};
use tokio::sync::Mutex;

use crate::error::from_engine;

/// How often an `UPDATE` or a `DELETE` starts again because its table changed under it.
const MAX_ATTEMPTS: u64 = 10;

#[derive(Clone)]
pub(crate) struct Writer {
    ingest: IngestClient,
    /// A table's updates and deletes take turns, since of two at once one would have to start again.
    turns: Arc<(RandomState, [Mutex<()>; 64])>,
}

/// Whether this is a `CREATE TABLE`, the one statement that needs a warehouse to be made for it.
pub fn creates_table(sql: &str) -> bool {
    Write::parse(sql).is_ok_and(|write| write.is_some_and(|write| write.is_create()))
}

impl Writer {
    pub fn new(ingest: Channel) -> Self {
        Self {
            ingest: IngestClient::new(ingest),
            turns: Arc::new((RandomState::new(), std::array::from_fn(|_| Mutex::new(())))),
        }
    }

    /// Runs a statement once for each row of parameters, and counts the rows that it changed. All
    /// rows of an `INSERT` are one commit.
    pub async fn run(
        self,
        engine: Arc<Engine>,
        write: Write,
        parameters: RecordBatch,
    ) -> Result<u64> {
        let mut changed = 0;
        for row in 0..parameters.num_rows() {
            let values = parameters.slice(row, 1);
            changed += match write.request(engine.tables()).await.map_err(from_engine)? {
                Request::Nothing => 0,
                Request::Alter(table, change) => {
                    self.ingest.alter(&table, change).await.map(|_| 0)?
                }
                Request::Load(load) => match load.options.mode() {
                    CommitMode::Update | CommitMode::Delete => {
                        self.change_rows(&engine, &write, &load.options.table, values)
                            .await?
                    }
                    CommitMode::Append => return self.load(&engine, load, parameters).await,
                    _ => self.load(&engine, load, values).await?,
                },
            };
        }
        Ok(changed)
    }

    async fn change_rows(
        &self,
        engine: &Arc<Engine>,
        write: &Write,
        table: &str,
        values: RecordBatch,
    ) -> Result<u64> {
        Caller::current().require(Right::Write, table)?;
        let (hasher, turns) = &*self.turns;
        let _turn = turns[hasher.hash_one(table) as usize % turns.len()]
            .lock()
            .await;
        let mut attempt = 0;
        loop {
            attempt += 1;
            let Request::Load(load) = write.request(engine.tables()).await.map_err(from_engine)?
            else {
                return Ok(0);
            };
            match self.load(engine, load, values.clone()).await {
                Err(Error::Conflict(_)) if attempt < MAX_ATTEMPTS => {
                    let pause = hasher.hash_one(attempt) % (attempt * 20);
                    tokio::time::sleep(Duration::from_millis(pause)).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn load(
        &self,
        engine: &Arc<Engine>,
        load: Box<Load>,
        parameters: RecordBatch,
    ) -> Result<u64> {
        let options = load.options.clone();
        let removes = matches!(options.mode(), CommitMode::Update | CommitMode::Delete);
        let rows = Load::rows(load.into(), Arc::clone(engine), parameters);
        let rows = rows.await.map_err(from_engine)?;
        let (schema, batches) = (rows.schema(), rows.map_err(from_engine).boxed());
        let summary = self
            .ingest
            .load_batches(options, schema, batches, |_| {})
            .await?;
        Ok(if removes {
            summary.rows_removed
        } else {
            summary.rows
        })
    }
}
