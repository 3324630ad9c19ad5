//! Puts entities into columns as a reader finds them, with no allocation for each.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, BooleanBufferBuilder, Int64Array, StringArray, StructArray,
};
use arrow::datatypes::{Int32Type, Int64Type, TimestampMillisecondType};
use foldhash::HashSet;
use quadlake_geometry::wkb::{POINT_LEN, point_bytes};

use crate::block::Block;
use crate::columns::{Offsets, Texts, list, null_if_zero, tag_map};
use crate::location::Location;
use crate::schema::member_fields;
use crate::{Error, Kind, Result};

/// Far above any real block, and far below what 32-bit offsets can hold.
const MAX_BYTES: usize = 256 << 20;

/// An entity with more tags than this is searched for repeated keys with a hash table.
const FEW_TAGS: usize = 32;

const USUAL_NAME_BYTES: usize = 12;

/// An entity but for its tags and shape. Zero and the empty name mean that the file does not say.
#[derive(Clone, Copy, Default)]
pub(crate) struct Entity<'a> {
    pub id: i64,
    pub version: i32,
    pub milliseconds: i64,
    pub changeset: i64,
    pub user_id: i64,
    pub user_name: &'a str,
    pub is_deleted: bool,
}

/// The columns of plain numbers, none of them negative but for ids and times.
#[derive(Default)]
pub(crate) struct NumberColumns {
    pub ids: Vec<i64>,
    pub versions: Vec<i32>,
    pub times: Vec<i64>,
    pub changesets: Vec<i64>,
    pub user_ids: Vec<i64>,
}

/// Takes an entity's tags and shape, and then [the rest](Self::end).
#[derive(Default)]
pub(crate) struct Builder {
    pub numbers: NumberColumns,
    tags: Offsets,
    keys: Texts,
    values: Texts,
    user_names: Texts,
    deleted_rows: Vec<usize>,
    /// With their rows.
    repeated_keys: Vec<(usize, String)>,
    /// Those of the entity at hand, past the first few.
    later_keys: HashSet<String>,
    points: Offsets,
    point_bytes: Vec<u8>,
    /// Of ways and of relations.
    references: Offsets,
    referenced_ids: Vec<i64>,
    member_kinds: Texts,
    roles: Texts,
    ways_locations: Offsets,
    location_bits: Vec<i64>,
}

impl Builder {
    pub fn len(&self) -> usize {
        self.tags.0.len() - 1
    }

    /// About what its texts and lists take.
    #[inline]
    pub fn bytes(&self) -> usize {
        let texts = [&self.keys, &self.values, &self.user_names, &self.roles];
        let items = self.referenced_ids.len() + self.location_bits.len() + self.keys.len();
        texts.iter().map(|own| own.bytes.len()).sum::<usize>() + items * 8
    }

    /// A few bytes of a file can repeat a long text without end.
    #[inline]
    pub fn check_size(&self) -> Result<()> {
        self.check_room(0)
    }

    #[inline]
    fn check_room(&self, more_rows: usize) -> Result<()> {
        match self.bytes() + (self.len() + more_rows) * 64 <= MAX_BYTES {
            true => Ok(()),
            false => Err(Error::invalid("its entities take more than 256 MiB")),
        }
    }

    /// A map holds a key once, so the first value stands.
    #[inline]
    pub fn tag(&mut self, key: &str, value: &str) -> Result<()> {
        let earlier = self.tags.0[self.len()] as usize..self.keys.len();
        let is_repeated = (earlier.clone().take(FEW_TAGS))
            .any(|tag| self.keys.get(tag) == key.as_bytes())
            || (earlier.len() >= FEW_TAGS && !self.later_keys.insert(key.into()));
        if !is_repeated {
            self.keys.push(key);
            self.values.push(value);
        } else if self
            .repeated_keys
            .last()
            .is_none_or(|last| last.0 != self.len())
        {
            self.repeated_keys
                .push((self.len(), key.chars().take(255).collect()));
        }
        self.check_size()
    }

    #[inline]
    pub fn point(&mut self, location: Location) {
        if location.is_known() {
            self.point_bytes
                .extend_from_slice(&point_bytes(location.degrees()));
        }
    }

    #[inline]
    pub fn node_id(&mut self, id: i64) {
        self.referenced_ids.push(id);
    }

    /// The location of a way's next node, if the way carries them all.
    pub fn way_location(&mut self, location: Location) {
        self.location_bits.push(location.to_bits());
    }

    pub fn member(&mut self, kind: Kind, id: i64, role: &str) -> Result<()> {
        self.member_kinds.push(kind.name());
        self.referenced_ids.push(id);
        self.roles.push(role);
        self.check_size()
    }

    #[inline]
    pub fn end(&mut self, kind: Kind, entity: &Entity) -> Result<()> {
        self.numbers.ids.push(entity.id);
        self.numbers.versions.push(entity.version.max(0));
        self.numbers.times.push(entity.milliseconds);
        self.numbers.changesets.push(entity.changeset.max(0));
        self.numbers.user_ids.push(entity.user_id.max(0));
        if entity.is_deleted {
            self.deleted_rows.push(self.len());
        }
        self.end_texts(kind, entity.user_name)
    }

    /// Ends an entity whose [numbers](Self::numbers) the caller adds.
    #[inline(always)]
    pub fn end_texts(&mut self, kind: Kind, user_name: &str) -> Result<()> {
        self.tags.end_row(self.keys.len());
        self.user_names.push(user_name);
        if !self.later_keys.is_empty() {
            self.later_keys = HashSet::default();
        }
        if kind == Kind::Node {
            self.points.end_row(self.point_bytes.len());
        } else {
            self.references.end_row(self.referenced_ids.len());
            self.ways_locations.end_row(self.location_bits.len());
        }
        self.check_size()
    }

    pub fn reserve_nodes(&mut self, count: usize) -> Result<()> {
        self.check_room(count)?;
        for offsets in [
            &mut self.tags,
            &mut self.user_names.offsets,
            &mut self.points,
        ] {
            offsets.0.reserve(count);
        }
        self.user_names.bytes.reserve(count * USUAL_NAME_BYTES);
        self.point_bytes.reserve(count * POINT_LEN);
        Ok(())
    }

    /// Takes out the entities so far, which are all of this kind.
    pub fn finish(&mut self, kind: Kind) -> Result<Block> {
        let (rows, own) = (self.len(), take(self));
        let named_users = own.user_names.offsets.nulls();
        let referenced_ids: ArrayRef = Arc::new(Int64Array::from(own.referenced_ids));
        let shapes: ArrayRef = match kind {
            Kind::Node => {
                let (nulls, bytes) = (own.points.nulls(), own.point_bytes.into());
                Arc::new(BinaryArray::try_new(own.points.finish(), bytes, nulls)?)
            }
            Kind::Way => list(own.references, referenced_ids)?,
            Kind::Relation => {
                let (kinds, roles) = (own.member_kinds.finish(None)?, own.roles.finish(None)?);
                let members = StructArray::try_new(
                    member_fields(),
                    vec![kinds, referenced_ids, roles],
                    None,
                )?;
                list(own.references, Arc::new(members))?
            }
        };
        let mut deleted = BooleanBufferBuilder::new(rows);
        deleted.append_n(rows, false);
        for row in own.deleted_rows {
            deleted.set_bit(row, true);
        }
        let mut columns: Vec<ArrayRef> = vec![
            Arc::new(Int64Array::from(own.numbers.ids)),
            tag_map(own.tags, own.keys, own.values)?,
            Arc::new(null_if_zero::<Int32Type>(own.numbers.versions)),
            Arc::new(
                null_if_zero::<TimestampMillisecondType>(own.numbers.times).with_timezone("UTC"),
            ),
            Arc::new(null_if_zero::<Int64Type>(own.numbers.changesets)),
            Arc::new(null_if_zero::<Int64Type>(own.numbers.user_ids)),
            own.user_names.finish(named_users)?,
            shapes,
            Arc::new(BooleanArray::from(deleted.finish())),
        ];
        if !own.repeated_keys.is_empty() || !own.location_bits.is_empty() {
            let mut repeated = vec![None; rows];
            for (row, key) in own.repeated_keys {
                repeated[row] = Some(key);
            }
            columns.push(Arc::new(StringArray::from(repeated)));
        }
        if !own.location_bits.is_empty() {
            columns.push(list(
                own.ways_locations,
                Arc::new(Int64Array::from(own.location_bits)),
            )?);
        }
        Block::new(kind, columns)
    }
}
