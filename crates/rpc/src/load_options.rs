//! The options of a load as text, as SQL and Flight's headers give them.

use std::str::FromStr;

use crate::v1::load_options::Sort;
use crate::v1::{CommitMode, LoadOptions, Partitioning, Period};
use crate::{Error, Result};

impl LoadOptions {
    /// Sets the option that has this name on the command line, spelled with `-` or `_`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let invalid = |cause: &str| Error::InvalidArgument(format!("the option {name:?} {cause}"));
        match name.to_lowercase().replace('-', "_").as_str() {
            "mode" => self.set_mode(match value {
                "create" => CommitMode::Create,
                "append" => CommitMode::Append,
                "replace" => CommitMode::Replace,
                "upsert" => CommitMode::Upsert,
                _ => return Err(invalid("is create, append, replace or upsert")),
            }),
            "key" => self.key = Some(value.into()),
            "request_id" => self.request_id = Some(value.into()),
            "geometry" => self.geometry_columns.push(value.into()),
            "crs" => self.crs = Some(value.into()),
            "sort_by" => self.sort = Some(value.into()),
            "partition_by" => self.partitioning = Some(value.parse()?),
            "row_group_size" => {
                self.row_group_rows =
                    Some(value.parse().map_err(|_| invalid("is a number of rows"))?);
            }
            _ => {
                return Err(invalid(
                    "is unknown; there are mode, key, request_id, geometry, crs, sort_by, \
                     partition_by and row_group_size",
                ));
            }
        }
        Ok(())
    }
}

/// A column's name, or `none`.
impl From<&str> for Sort {
    fn from(text: &str) -> Self {
        match text {
            "none" => Self::Unsorted(true),
            column => Self::Column(column.into()),
        }
    }
}

/// `COLUMN`, which is by the day, or `COLUMN:PERIOD`.
impl FromStr for Partitioning {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (column, period) = text.rsplit_once(':').unwrap_or((text, "day"));
        let period = Period::from_str_name(&format!("PERIOD_{}", period.to_uppercase()));
        let period = period.ok_or_else(|| {
            Error::InvalidArgument(format!(
                "the period in {text:?} is not hour, day, month or year"
            ))
        })?;
        Ok(Self {
            column: column.into(),
            period: period.into(),
        })
    }
}
