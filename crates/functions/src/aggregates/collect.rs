//! The members of each group, logged as they come and sorted into collections at the end.
//!
//! A partial state is the group's collection with [`PARTIAL`] in place of its byte order mark, which
//! tells it from a collection that is itself a member.

use arrow::array::{BinaryViewArray, NullBufferBuilder, make_view};
use arrow::buffer::Buffer;
use quadlake_geometry::WkbError;
use quadlake_geometry::wkb::Kind;

use super::{Groups, Stage, Values};
use crate::framework::Outcome;

const LITTLE_ENDIAN: u8 = 1;
const PARTIAL: u8 = 2;
/// The byte order mark, type code and count.
const HEADER_LEN: usize = 9;
/// Results are laid out in blocks of about this size, because a view's offset has 32 bits.
const BLOCK_LEN: usize = 1 << 20;

/// Most members are points, and a copy of a known length needs no call.
type Point = [u8; 21];

#[derive(Debug, Default)]
pub(super) struct Collections {
    summaries: Vec<Summary>,
    /// The group and the length of each run of `members`.
    runs: Vec<(u32, u32)>,
    members: Vec<u8>,
}

/// The header and size of a collection.
#[derive(Clone, Copy, Debug, Default)]
struct Summary {
    /// The ISO type code: the kind, plus thousands for Z and M. Zero while there is no member.
    code: u32,
    count: u32,
    members_len: u32,
}

impl Summary {
    /// The collection that a geometry or a partial state amounts to, and its members.
    #[inline]
    fn read(value: &[u8]) -> Outcome<(Self, &[u8])> {
        let (&[mark, a, b, c, d, ref count @ ..], rest) = value
            .split_first_chunk::<HEADER_LEN>()
            .ok_or(WkbError::Truncated)?;
        let code = u32::from_le_bytes([a, b, c, d]);
        let (code, count, members) = match (mark, code % 1000) {
            (PARTIAL, _) => (code, u32::from_le_bytes(*count), rest),
            (LITTLE_ENDIAN, 1..=3) if code < 4000 => (code + 3, 1, value),
            (LITTLE_ENDIAN, 4..=7) if code < 4000 => (mixed(code), 1, value),
            _ => return Err("a geometry is not little-endian ISO WKB".into()),
        };
        let members_len = members.len() as u32;
        let summary = Self {
            code,
            count,
            members_len,
        };
        Ok((summary, members))
    }

    #[inline]
    fn add(&mut self, other: Self) -> Outcome<()> {
        if self.code == 0 {
            self.code = other.code;
        } else if self.code != other.code {
            if mixed(self.code) != mixed(other.code) {
                return Err("the geometries do not agree in having Z and M".into());
            }
            self.code = mixed(self.code);
        }
        self.count += other.count;
        self.members_len = (self.members_len.checked_add(other.members_len))
            .filter(|&len| len <= i32::MAX as u32 - HEADER_LEN as u32)
            .ok_or("a collection would be larger than 2 GB")?;
        Ok(())
    }
}

/// The code of a geometry collection with the same dimensions.
fn mixed(code: u32) -> u32 {
    code - code % 1000 + Kind::GeometryCollection as u32
}

impl Groups for Collections {
    fn add(&mut self, values: &Values<'_>, group_count: usize) -> Outcome<()> {
        u32::try_from(group_count).map_err(|_| "there are too many groups")?;
        self.summaries.resize(group_count, Summary::default());
        self.runs.reserve(values.groups.len());
        values.try_for_each(|group, value| {
            let (summary, members) = Summary::read(value)?;
            self.summaries[group].add(summary)?;
            self.runs.push((group as u32, summary.members_len));
            match <&Point>::try_from(members) {
                Ok(point) => self.members.extend_from_slice(point),
                Err(_) => self.members.extend_from_slice(members),
            }
            Ok(())
        })
    }

    fn emit(&self, count: usize, stage: Stage) -> Outcome<BinaryViewArray> {
        let summary = |group| self.summaries.get(group).copied().unwrap_or_default();

        // The block of each collection, and where its next member goes.
        let mut places = Vec::with_capacity(count);
        let mut block_lens = vec![0];
        for Summary { members_len, .. } in (0..count).map(summary) {
            if block_lens.last().is_some_and(|&len| len >= BLOCK_LEN) {
                block_lens.push(0);
            }
            let block = block_lens.len() - 1;
            places.push((block as u32, (block_lens[block] + HEADER_LEN) as u32));
            block_lens[block] += HEADER_LEN + members_len as usize;
        }

        let mut blocks: Vec<Vec<u8>> = block_lens.into_iter().map(|len| vec![0; len]).collect();
        for (group, members) in self.runs() {
            if let Some((block, next)) = places.get_mut(group as usize) {
                let room = &mut blocks[*block as usize][*next as usize..];
                match (room.first_chunk_mut(), Point::try_from(members)) {
                    (Some(room), Ok(point)) => *room = point,
                    _ => room[..members.len()].copy_from_slice(members),
                }
                *next += members.len() as u32;
            }
        }

        let mut nulls = NullBufferBuilder::new(count);
        let views = places.iter().enumerate().map(|(group, &(block, end))| {
            let summary = summary(group);
            let start = end - summary.members_len - HEADER_LEN as u32;
            let value = &mut blocks[block as usize][start as usize..end as usize];
            value[0] = match stage {
                Stage::Partial => PARTIAL,
                Stage::Final => LITTLE_ENDIAN,
            };
            value[1..5].copy_from_slice(&summary.code.to_le_bytes());
            value[5..HEADER_LEN].copy_from_slice(&summary.count.to_le_bytes());
            nulls.append(summary.count > 0);
            make_view(value, block, start)
        });
        let views: Vec<u128> = views.collect();
        let buffers: Vec<Buffer> = blocks.into_iter().map(Buffer::from_vec).collect();
        let array = BinaryViewArray::try_new(views.into(), buffers, nulls.finish());
        Ok(array?)
    }

    fn forget(&mut self, count: usize) {
        let mut rest = Self {
            summaries: self.summaries[count..].to_vec(),
            ..Self::default()
        };
        if !rest.summaries.is_empty() {
            for (group, members) in self.runs() {
                if let Some(group) = group.checked_sub(count as u32) {
                    rest.runs.push((group, members.len() as u32));
                    rest.members.extend_from_slice(members);
                }
            }
        }
        *self = rest;
    }

    fn size(&self) -> usize {
        self.summaries.capacity() * size_of::<Summary>()
            + self.runs.capacity() * size_of::<(u32, u32)>()
            + self.members.capacity()
    }
}

impl Collections {
    fn runs(&self) -> impl Iterator<Item = (u32, &[u8])> {
        let mut rest = self.members.as_slice();
        self.runs.iter().map(move |&(group, len)| {
            let members;
            (members, rest) = rest.split_at(len as usize);
            (group, members)
        })
    }
}
