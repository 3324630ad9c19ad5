//! The history of changes, as the settings of the five tables keep it.

use std::sync::Arc;

use quadlake_layout::read::Bound;
use quadlake_osm::{Deletions, History, Kind, TIME_COLUMN};
use quadlake_rpc::v1::{OsmDeletions, OsmHistory, OsmSettings};

use crate::snapshot::Snapshot;
use crate::summary::range;

pub(super) fn read(settings: &OsmSettings, snapshots: &[Arc<Snapshot>]) -> History {
    let digests = settings.applied_changes.clone();
    let Some(stored) = &settings.history else {
        return History::new(latest_time(snapshots), digests);
    };
    let deletions = Kind::ALL.map(|kind| {
        let own = stored.deletions.get(kind as usize);
        let own = own.cloned().unwrap_or_default();
        Deletions {
            versions: own.ids.into_iter().zip(own.versions).collect(),
            greatest_forgotten_id: own.greatest_forgotten_id,
        }
    });
    History {
        digests,
        latest: stored.latest,
        horizon: stored.horizon,
        deletions,
    }
}

pub(super) fn write(history: History, settings: &mut OsmSettings) {
    let deletions = history.deletions.map(|own| {
        let (ids, versions) = own.versions.into_iter().unzip();
        OsmDeletions {
            ids,
            versions,
            greatest_forgotten_id: own.greatest_forgotten_id,
        }
    });
    settings.applied_changes = history.digests;
    settings.history = Some(OsmHistory {
        latest: history.latest,
        horizon: history.horizon,
        deletions: deletions.into(),
    });
}

fn latest_time(snapshots: &[Arc<Snapshot>]) -> Option<i64> {
    let tables = Kind::ALL.map(|kind| &snapshots[kind.table() as usize]);
    let files = tables.into_iter().flat_map(|table| table.files.values());
    let times = files.filter_map(|file| match range(&file.columns[TIME_COLUMN])? {
        (_, Bound::Integer(latest)) => latest.try_into().ok(),
        _ => None,
    });
    times.max()
}
