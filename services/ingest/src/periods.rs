//! Splits rows by the period of a time column.

use std::collections::BTreeMap;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::{cast, interleave_record_batch};
use arrow::datatypes::{DataType, Int64Type, Schema, TimeUnit};
use chrono::{DateTime, Datelike};
use futures::stream::{BoxStream, TryStreamExt};
use quadlake_formats::find_column;
use quadlake_rpc::Error;
use quadlake_rpc::v1::{Period, TableSettings};

use crate::failure::{Failure, Result};
use crate::input::Batches;
use crate::spool::{Piece, Spool, replay};
use crate::write::batch_bytes;

/// Each period of a load is at least one file.
const MAX_PERIODS: usize = 10_000;

const DAY_SECONDS: i64 = 24 * 60 * 60;

/// A table's partitioning, as it applies to its column's type.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Periods {
    pub column: usize,
    period: Period,
    ticks_a_day: i64,
}

impl Periods {
    pub fn of(schema: &Schema, settings: &TableSettings) -> Result<Option<Self>> {
        let Some(partitioning) = &settings.partitioning else {
            return Ok(None);
        };
        let field = find_column(schema, &partitioning.column)?;
        let ticks_a_day = match field.data_type() {
            DataType::Date32 => 1,
            DataType::Timestamp(TimeUnit::Second, _) => DAY_SECONDS,
            DataType::Timestamp(TimeUnit::Millisecond, _) | DataType::Date64 => DAY_SECONDS * 1000,
            DataType::Timestamp(TimeUnit::Microsecond, _) => DAY_SECONDS * 1_000_000,
            DataType::Timestamp(TimeUnit::Nanosecond, _) => DAY_SECONDS * 1_000_000_000,
            other => {
                return Err(Failure::invalid(format!(
                    "column {:?}: a table is partitioned by a timestamp or a date, not by {other}",
                    field.name()
                )));
            }
        };
        Ok(Some(Self {
            column: schema.index_of(field.name())?,
            period: partitioning.period(),
            ticks_a_day,
        }))
    }

    /// A number that is the same for all times of one period.
    pub fn number(&self, ticks: i64) -> i64 {
        let day = ticks.div_euclid(self.ticks_a_day);
        let date = || DateTime::from_timestamp(day.saturating_mul(DAY_SECONDS), 0);
        match self.period {
            Period::Hour => ticks.div_euclid((self.ticks_a_day / 24).max(1)),
            Period::Day => day,
            Period::Month => {
                date().map_or(i64::MAX, |d| (d.year() * 12 + d.month0() as i32).into())
            }
            Period::Year => date().map_or(i64::MAX, |date| date.year().into()),
        }
    }

    /// The rows of each period, in their order. Past `memory` bytes they wait in a temporary file.
    pub async fn split(
        self,
        mut batches: BoxStream<'_, Result<RecordBatch>>,
        memory: usize,
    ) -> Result<Vec<Batches>> {
        let mut split = Split::default();
        let (mut pending, mut bytes) = (Vec::new(), 0);
        while let Some(batch) = batches.try_next().await? {
            bytes += batch_bytes(&batch);
            pending.push(batch);
            if bytes > memory.min(256 << 20) {
                let full = std::mem::take(&mut pending);
                split =
                    tokio::task::spawn_blocking(move || split.with(self, &full, true)).await??;
                bytes = 0;
            }
        }
        let split =
            tokio::task::spawn_blocking(move || split.with(self, &pending, false)).await??;
        Ok(split.pieces.into_values().map(replay).collect())
    }
}

#[derive(Default)]
struct Split {
    /// Rows with no time are a period of their own.
    pieces: BTreeMap<Option<i64>, Vec<Piece>>,
    spool: Spool,
}

impl Split {
    fn with(mut self, periods: Periods, batches: &[RecordBatch], spill: bool) -> Result<Self> {
        let mut rows: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, batch) in batches.iter().enumerate() {
            let times = cast(batch.column(periods.column), &DataType::Int64)?;
            for (row, time) in times.as_primitive::<Int64Type>().iter().enumerate() {
                let period = time.map(|ticks| periods.number(ticks));
                rows.entry(period).or_default().push((index, row));
            }
        }
        let batches: Vec<_> = batches.iter().collect();
        for (period, rows) in rows {
            let batch = interleave_record_batch(&batches, &rows)?;
            let piece = if spill {
                self.spool.spill(&batch)?
            } else {
                Piece::Held(batch)
            };
            self.pieces.entry(period).or_default().push(piece);
            if self.pieces.len() > MAX_PERIODS {
                return Err(Failure(Error::ResourceExhausted(format!(
                    "the rows lie in more than {MAX_PERIODS} periods; partition by longer ones"
                ))));
            }
        }
        Ok(self)
    }
}
