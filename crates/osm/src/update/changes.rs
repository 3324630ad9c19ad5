//! The change files of one update, in memory.

use std::sync::Arc;

use foldhash::HashMap;

use super::check_fits;
use crate::block::Block;
use crate::{Files, Kind, Result, Sink};

pub(super) struct ChangeFile {
    pub name: Arc<str>,
    /// The latest time in it, in milliseconds.
    pub latest: Option<i64>,
}

pub(super) struct Changes {
    /// The last change of each entity, by id.
    pub blocks: [Block; 3],
    files: Vec<ChangeFile>,
    /// For each kind, if there are several files: the newest one that has an id.
    origins: [HashMap<i64, u32>; 3],
}

impl Changes {
    pub fn read(inputs: &Files, memory: usize, sink: &mut dyn Sink) -> Result<Self> {
        let files = inputs.names().map(|name| ChangeFile { name, latest: None });
        let (mut files, mut ids, mut id_bytes) = (Vec::from_iter(files), Vec::new(), 0);
        let ordered = inputs.in_order(memory, |file, block| {
            files[file].latest = files[file].latest.max(block.latest_time());
            if files.len() > 1 {
                id_bytes += size_of_val(block.ids());
                check_fits(id_bytes, memory)?;
                ids.push((file, block.kind, block.ids().to_vec()));
            }
            sink.progress(block.len())
        })?;
        let (mut blocks, mut bytes) = (<[Vec<Block>; 3]>::default(), 0);
        for block in ordered.blocks()? {
            let block = block?;
            bytes += block.bytes();
            check_fits(bytes, memory)?;
            blocks[block.kind as usize].push(block);
        }
        let mut origins = <[HashMap<i64, u32>; 3]>::default();
        ids.sort_by_key(|own| files[own.0].latest);
        for (file, kind, ids) in ids {
            origins[kind as usize].extend(ids.into_iter().map(|id| (id, file as u32)));
        }
        let [nodes, ways, relations] =
            Kind::ALL.map(|kind| Block::concat(kind, &blocks[kind as usize]));
        Ok(Self {
            blocks: [nodes?, ways?, relations?],
            files,
            origins,
        })
    }

    pub fn file_of(&self, kind: Kind, id: i64) -> &ChangeFile {
        let origin = self.origins[kind as usize].get(&id);
        &self.files[origin.map_or(0, |&file| file as usize)]
    }

    pub fn latest(&self) -> Option<i64> {
        self.files.iter().filter_map(|file| file.latest).max()
    }

    /// Stands for the ids and versions, by FNV-1a. Tables store it, so it must stay the same.
    pub fn digest(&self) -> u64 {
        let words = self.blocks.iter().flat_map(|block| {
            let change = |(row, &id)| {
                [
                    block.kind as i64,
                    id,
                    block.version(row).unwrap_or(0).into(),
                ]
            };
            block.ids().iter().enumerate().flat_map(change)
        });
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        words
            .flat_map(i64::to_le_bytes)
            .fold(0xcbf2_9ce4_8422_2325, mix)
    }
}
