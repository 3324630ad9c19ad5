//! The entities of one PBF block. Field numbers are those of `osmformat.proto`.

use super::HISTORY;
use super::wire::{Deltas, Message, Value, Wire, damaged, signed};
use crate::block::Block;
use crate::builder::{Builder, Entity};
use crate::location::Location;
use crate::{Error, Kind, Result};

const NANODEGREES_PER_UNIT: i64 = 100;

/// What the entities of a block share.
struct Context<'a> {
    texts: Vec<&'a str>,
    /// In nanodegrees, as is the origin.
    step: i64,
    origin: [i64; 2],
    milliseconds_per_tick: i64,
}

/// A block for each run of entities of one kind. None is empty.
pub(super) fn decode(bytes: &[u8]) -> Result<Vec<Block>> {
    let mut context = Context {
        texts: Vec::new(),
        step: NANODEGREES_PER_UNIT,
        origin: [0; 2],
        milliseconds_per_tick: 1000,
    };
    let (mut wire, mut groups) = (Wire(bytes), Vec::new());
    while let Some(field) = wire.field()? {
        match field {
            (1, Value::Bytes(table)) => context.read_texts(Wire(table))?,
            (2, Value::Bytes(group)) => groups.push(Wire(group)),
            (17, Value::Number(step)) => context.step = step.cast_signed(),
            (18, Value::Number(tick)) => context.milliseconds_per_tick = tick.cast_signed(),
            (19, Value::Number(y)) => context.origin[1] = y.cast_signed(),
            (20, Value::Number(x)) => context.origin[0] = x.cast_signed(),
            _ => {}
        }
    }
    let mut builders: [Builder; 3] = Default::default();
    for mut group in groups {
        while let Some(field) = group.field()? {
            let [nodes, ways, relations] = &mut builders;
            match field {
                (1, Value::Bytes(node)) => context.entity(Kind::Node, Wire(node), nodes)?,
                (2, Value::Bytes(dense)) => context.dense_nodes(Wire(dense), nodes)?,
                (3, Value::Bytes(way)) => context.entity(Kind::Way, Wire(way), ways)?,
                (4, Value::Bytes(relation)) => {
                    context.entity(Kind::Relation, Wire(relation), relations)?
                }
                _ => {}
            }
        }
    }
    let filled = Kind::ALL
        .into_iter()
        .zip(&mut builders)
        .filter(|(_, builder)| builder.len() > 0);
    filled.map(|(kind, builder)| builder.finish(kind)).collect()
}

impl<'a> Context<'a> {
    fn read_texts(&mut self, mut table: Wire<'a>) -> Result<()> {
        while let Some((_, Value::Bytes(text))) = table.field()? {
            self.texts.push(str::from_utf8(text).map_err(|_| {
                Error::Invalid(format!(
                    "the text {:?} is not UTF-8",
                    String::from_utf8_lossy(text)
                ))
            })?);
        }
        Ok(())
    }

    #[inline]
    fn text(&self, index: u64) -> Result<&'a str> {
        match self.texts.get(index as usize) {
            Some(text) => Ok(text),
            None if index == 0 => Ok(""),
            None => Err(damaged()),
        }
    }

    #[inline]
    fn location(&self, x: i64, y: i64) -> Location {
        if self.step == NANODEGREES_PER_UNIT && self.origin == [0; 2] {
            return Location::new(x, y);
        }
        let units = |steps: i64, origin: i64| {
            let exact = steps.saturating_mul(self.step).saturating_add(origin);
            exact.saturating_add(exact.signum() * NANODEGREES_PER_UNIT / 2) / NANODEGREES_PER_UNIT
        };
        Location::new(units(x, self.origin[0]), units(y, self.origin[1]))
    }

    fn dense_nodes(&self, wire: Wire, builder: &mut Builder) -> Result<()> {
        let [_, ids, _, _, _, info, _, _, ys, xs, mut tags] = Message::read(wire, &[])?.lists;
        let [
            _,
            mut versions,
            times,
            changesets,
            user_ids,
            user_names,
            mut visible,
            ..,
        ] = Message::read(info, &[])?.lists;
        while !visible.is_empty() {
            if visible.number()? == 0 {
                return Err(Error::invalid(HISTORY));
            }
        }
        let count = ids.count();
        if ids.0.last().is_some_and(|&byte| byte >= 0x80) {
            return Err(damaged());
        }
        builder.reserve_nodes(count)?;
        let [mut xs, mut ys, mut user_names] = [xs, ys, user_names].map(Deltas::new);
        for _ in 0..count {
            builder.point(self.location(xs.next()?, ys.next()?));
            while !tags.is_empty()
                && let key @ 1.. = tags.number()?
            {
                builder.tag(self.text(key)?, self.text(tags.number()?)?)?;
            }
            let user = if user_names.wire.is_empty() {
                0
            } else {
                user_names.next()?
            };
            builder.end_texts(Kind::Node, self.text(user.cast_unsigned())?)?;
        }
        // A list at a time is quicker than a node at a time.
        let numbers = &mut builder.numbers;
        let milliseconds = |ticks: i64| ticks.wrapping_mul(self.milliseconds_per_tick);
        Deltas::new(ids).fill(count, &mut numbers.ids, |id| id)?;
        Deltas::new(times).fill(count, &mut numbers.times, milliseconds)?;
        Deltas::new(changesets).fill(count, &mut numbers.changesets, |own| own.max(0))?;
        Deltas::new(user_ids).fill(count, &mut numbers.user_ids, |own| {
            (own as i32).max(0).into()
        })?;
        let start = numbers.versions.len();
        numbers.versions.resize(start + count, 0);
        for version in numbers.versions[start..].iter_mut().take(versions.count()) {
            *version = (versions.number()? as i32).max(0);
        }
        all_read([xs.wire, ys.wire, tags])
    }

    fn entity(&self, kind: Kind, wire: Wire, builder: &mut Builder) -> Result<()> {
        let Message { numbers, lists } =
            Message::read(wire, if kind == Kind::Node { &[1, 8, 9] } else { &[1] })?;
        let [_, _, mut keys, mut values, info, .., first, second, third] = lists;
        while !keys.is_empty() {
            builder.tag(self.text(keys.number()?)?, self.text(values.number()?)?)?;
        }
        all_read([values])?;
        let mut id = numbers[1].cast_signed();
        match kind {
            Kind::Node => {
                id = signed(numbers[1]);
                builder.point(self.location(signed(numbers[9]), signed(numbers[8])));
            }
            Kind::Way => self.way_nodes([first, second, third], builder)?,
            Kind::Relation => self.members([first, second, third], builder)?,
        }
        builder.end(kind, &self.info(id, info)?)
    }

    fn way_nodes(&self, lists: [Wire; 3], builder: &mut Builder) -> Result<()> {
        let [mut ids, mut ys, mut xs] = lists.map(Deltas::new);
        let has_locations = !xs.wire.is_empty();
        while !ids.wire.is_empty() {
            builder.node_id(ids.next()?);
            if has_locations {
                builder.way_location(self.location(xs.next()?, ys.next()?));
            }
        }
        all_read([xs.wire, ys.wire])
    }

    fn members(&self, [mut roles, ids, mut kinds]: [Wire; 3], builder: &mut Builder) -> Result<()> {
        let mut ids = Deltas::new(ids);
        while !ids.wire.is_empty() {
            let kind = Kind::ALL
                .get(kinds.number()? as usize)
                .ok_or_else(damaged)?;
            builder.member(*kind, ids.next()?, self.text(roles.number()?)?)?;
        }
        all_read([roles, kinds])
    }

    fn info(&self, id: i64, mut info: Wire) -> Result<Entity<'a>> {
        let mut entity = Entity {
            id,
            ..Entity::default()
        };
        while let Some(field) = info.field()? {
            match field {
                (1, Value::Number(version)) => entity.version = version as i32,
                (2, Value::Number(ticks)) => {
                    entity.milliseconds =
                        ticks.cast_signed().wrapping_mul(self.milliseconds_per_tick);
                }
                (3, Value::Number(changeset)) => entity.changeset = changeset.cast_signed(),
                (4, Value::Number(user)) => entity.user_id = (user as i32).into(),
                (5, Value::Number(name)) => entity.user_name = self.text(name)?,
                (6, Value::Number(0)) => return Err(Error::invalid(HISTORY)),
                _ => {}
            }
        }
        Ok(entity)
    }
}

/// Lists that run side by side must end together.
#[inline]
fn all_read<const N: usize>(lists: [Wire; N]) -> Result<()> {
    if lists.iter().all(Wire::is_empty) {
        Ok(())
    } else {
        Err(damaged())
    }
}
