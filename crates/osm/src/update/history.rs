//! What the tables remember of the changes before, so that an old one brings nothing back.
//!
//! A stored entity's version says whether a change is old. A deleted one has no row, so the latest
//! deletions are kept. Once some are forgotten, only the date of a file can show that it is new.

use std::collections::BTreeMap;

use chrono::{DateTime, SecondsFormat};

use super::changes::ChangeFile;
use crate::block::Block;
use crate::{Error, Kind, Result};

// Each version of each table stores this many.
const MAX_DIGESTS: usize = 256;
const MAX_DELETIONS: usize = 1024;

/// Times are in milliseconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// Of the latest sets of changes, the oldest first.
    pub digests: Vec<u64>,
    /// The latest time in all that was loaded or applied.
    pub latest: Option<i64>,
    /// What was deleted before this time is not remembered.
    pub horizon: Option<i64>,
    /// For each kind.
    pub deletions: [Deletions; 3],
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deletions {
    /// By id.
    pub versions: BTreeMap<i64, i32>,
    pub greatest_forgotten_id: Option<i64>,
}

impl History {
    /// For tables of which only the latest time is known, and the digests of any changes.
    pub fn new(latest: Option<i64>, digests: Vec<u64>) -> Self {
        Self {
            horizon: latest.map(|time| time.saturating_add((!digests.is_empty()).into())),
            digests,
            latest,
            deletions: Default::default(),
        }
    }

    /// Whether a version of an entity that the tables lack is new, or else has been deleted.
    pub(super) fn admits(
        &self,
        kind: Kind,
        id: i64,
        version: i32,
        file: &ChangeFile,
    ) -> Result<bool> {
        let deletions = &self.deletions[kind as usize];
        let may_be_deleted = match deletions.versions.get(&id) {
            Some(&deleted) if version != deleted => return Ok(version > deleted),
            // An entity keeps its version as it leaves a region, and comes back.
            Some(_) => file.latest <= self.latest,
            None if file.latest.is_some() => file.latest < self.horizon,
            None => Some(id) <= deletions.greatest_forgotten_id,
        };
        if !may_be_deleted {
            return Ok(true);
        }
        let cause = match file.latest.zip(self.latest) {
            Some((own, tables)) => format!(
                "it ends at {}, and the tables have data up to {}",
                date(own),
                date(tables)
            ),
            None => "no timestamps show that it is newer than the tables".into(),
        };
        let refusal = format!(
            "{cause}, so its {kind} {id} may have been deleted since. Leave the file out if the \
             tables have its changes; else restore or load them as they were before it, and \
             apply the files in their order"
        );
        Err(Error::Invalid(refusal).at(&file.name))
    }

    /// Notes some changes, and says whether a deletion among them was news.
    pub(super) fn record(&mut self, changes: &[Block; 3], digest: u64, end: Option<i64>) -> bool {
        let mut is_news = false;
        for (block, deletions) in changes.iter().zip(&mut self.deletions) {
            for row in (0..block.len()).filter(|&row| block.is_deleted(row)) {
                let version = block.version(row).unwrap_or(0);
                let known = deletions.versions.entry(block.ids()[row]).or_insert(-1);
                is_news |= version > *known;
                *known = version.max(*known);
            }
        }
        self.latest = self.latest.max(end);
        self.digests.push(digest);
        let excess = self.digests.len().saturating_sub(MAX_DIGESTS);
        self.digests.drain(..excess);
        let counts = self.deletions.iter().map(|own| own.versions.len());
        if counts.sum::<usize>() > MAX_DELETIONS {
            self.forget();
        }
        is_news
    }

    fn forget(&mut self) {
        self.horizon = self.latest.map(|time| time.saturating_add(1));
        for own in &mut self.deletions {
            let greatest = std::mem::take(&mut own.versions).into_keys().next_back();
            own.greatest_forgotten_id = own.greatest_forgotten_id.max(greatest);
        }
    }
}

fn date(milliseconds: i64) -> String {
    DateTime::from_timestamp_millis(milliseconds)
        .unwrap_or_default()
        .to_rfc3339_opts(SecondsFormat::Secs, true)
}
