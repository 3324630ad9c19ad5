//! What the elements of OSM XML and of osmChange mean.

use quadlake_geometry::Coord;
use quick_xml::events::BytesStart;

use super::attributes::{Attribute, attributes};
use crate::builder::{Builder, Entity};
use crate::location::Location;
use crate::read::{Format, HISTORY};
use crate::{Error, Kind, Result};

const MAX_DEPTH: usize = 16;

pub(super) fn not_osm() -> Error {
    Error::invalid(
        "it is not OpenStreetMap PBF, nor XML with the root <osm> or <osmChange>; \
         --bbox and the --tag flags apply to no other format",
    )
}

#[derive(Default)]
pub(super) struct Document {
    pub format: Option<Format>,
    pub builders: [Builder; 3],
    /// How many elements are open.
    pub depth: usize,
    is_deleting: bool,
    is_in_remark: bool,
    /// The entity whose children are being read, and its depth.
    pub open: Option<(Kind, Entity<'static>, usize)>,
    user_name: String,
    way_locations: Vec<Location>,
}

impl Document {
    pub fn start(&mut self, element: &BytesStart) -> Result<()> {
        self.depth += 1;
        let name = element.name().into_inner();
        let is_change = self.format == Some(Format::Changes);
        self.is_in_remark = name == b"remark";
        match (self.open, Kind::named(name)) {
            _ if self.depth > MAX_DEPTH => {
                return Err(Error::invalid("its elements nest too deeply"));
            }
            _ if self.depth == 1 => return self.start_root(element),
            (None, Some(kind)) if self.depth == 2 + usize::from(is_change) => {
                return self.start_entity(kind, element);
            }
            (_, Some(kind)) => return Err(Error::Invalid(format!("a <{kind}> cannot stand here"))),
            (Some((kind, _, depth)), None) if self.depth == depth + 1 => {
                return self.child(kind, element);
            }
            (None, None) if is_change && self.depth == 2 => self.is_deleting = name == b"delete",
            _ => {}
        }
        Ok(())
    }

    fn start_root(&mut self, element: &BytesStart) -> Result<()> {
        let format = match element.name().into_inner() {
            b"osm" => Format::Xml,
            b"osmChange" => Format::Changes,
            _ => return Err(not_osm()),
        };
        if self
            .format
            .replace(format)
            .is_some_and(|first| first != format)
        {
            return Err(Error::invalid("it holds both data and changes"));
        }
        match attributes(element, ["version"])? {
            [version] if version.1.is_some() && version.text() != "0.6" => Err(Error::Invalid(
                format!("its format has version {:?}, not 0.6", version.text()),
            )),
            _ => Ok(()),
        }
    }

    fn start_entity(&mut self, kind: Kind, element: &BytesStart) -> Result<()> {
        let names = [
            "id",
            "version",
            "timestamp",
            "changeset",
            "uid",
            "user",
            "lon",
            "lat",
            "visible",
            "action",
        ];
        let [
            id,
            version,
            time,
            changeset,
            user_id,
            user_name,
            x,
            y,
            visible,
            action,
        ] = attributes(element, names)?;
        let is_invisible = visible.text() == "false";
        if is_invisible && self.format == Some(Format::Xml) {
            return Err(Error::invalid(HISTORY));
        }
        let time: Option<chrono::DateTime<chrono::FixedOffset>> = time.parse()?;
        let entity = Entity {
            id: id.parse()?.ok_or_else(|| id.missing())?,
            version: version.parse()?.unwrap_or(0),
            milliseconds: time.map_or(0, |time| time.timestamp_millis()),
            changeset: changeset.parse()?.unwrap_or(0),
            user_id: user_id.parse()?.unwrap_or(0),
            user_name: "",
            // An editor saves what was deleted in it with this action.
            is_deleted: self.is_deleting || is_invisible || action.text() == "delete",
        };
        user_name.text().clone_into(&mut self.user_name);
        if kind == Kind::Node {
            self.builders[kind as usize].point(location(&x, &y)?);
        }
        self.open = Some((kind, entity, self.depth));
        Ok(())
    }

    fn child(&mut self, parent: Kind, element: &BytesStart) -> Result<()> {
        let builder = &mut self.builders[parent as usize];
        match (element.name().into_inner(), parent) {
            (b"tag", _) => {
                let [key, value] = attributes(element, ["k", "v"])?;
                builder.tag(key.1.as_ref().ok_or_else(|| key.missing())?, value.text())
            }
            (b"nd", Kind::Way) => {
                let [id, x, y] = attributes(element, ["ref", "lon", "lat"])?;
                builder.node_id(id.parse()?.ok_or_else(|| id.missing())?);
                self.way_locations.push(location(&x, &y)?);
                builder.check_size()
            }
            (b"member", Kind::Relation) => {
                let [kind, id, role] = attributes(element, ["type", "ref", "role"])?;
                let kind = Kind::named(kind.text().as_bytes()).ok_or_else(|| kind.wrong())?;
                builder.member(kind, id.parse()?.ok_or_else(|| id.missing())?, role.text())
            }
            _ => Ok(()),
        }
    }

    pub fn end(&mut self) -> Result<()> {
        let closed = self.open.take_if(|open| open.2 == self.depth);
        (self.depth, self.is_in_remark) = (self.depth - 1, false);
        let Some((kind, entity, _)) = closed else {
            return Ok(());
        };
        let builder = &mut self.builders[kind as usize];
        if self.way_locations.iter().any(Location::is_known) {
            self.way_locations
                .iter()
                .for_each(|&own| builder.way_location(own));
        }
        self.way_locations.clear();
        builder.end(
            kind,
            &Entity {
                user_name: &self.user_name,
                ..entity
            },
        )
    }

    pub fn text(&self, text: &[u8]) -> Result<()> {
        let text = text.trim_ascii();
        if self.format.is_none() && !text.is_empty() {
            return Err(not_osm());
        }
        // This is how the Overpass API ends an answer that it could not finish.
        if self.is_in_remark && text.starts_with(b"runtime error") {
            let text = String::from_utf8_lossy(text);
            return Err(Error::Invalid(format!(
                "the data is incomplete; its server says {text:?}"
            )));
        }
        Ok(())
    }
}

fn location(x: &Attribute, y: &Attribute) -> Result<Location> {
    let both = x.parse()?.zip(y.parse()?);
    Ok(both.map_or(Location::UNKNOWN, |(x, y)| {
        Location::from_degrees(Coord { x, y })
    }))
}
