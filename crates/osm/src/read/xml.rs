//! OSM XML, and the osmChange format of change files.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};
use std::str::FromStr;

use quadlake_geometry::Coord;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::{Blocks, Content, Format, HISTORY, unreadable};
use crate::block::Block;
use crate::builder::{Builder, Entity};
use crate::location::Location;
use crate::{Error, Kind, Result};

const BLOCK_ROWS: usize = 8192;
const BLOCK_BYTES: usize = 4 << 20;
const MAX_EVENT_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 16;

/// Reads up to the root element at once, and the entities as they are asked for.
pub(super) fn read(content: Content) -> Result<(Format, Blocks<'static>)> {
    let mut reader = Reader::from_reader(Lines {
        content,
        line: 1,
        event_bytes: 0,
    });
    reader.config_mut().expand_empty_elements = true;
    let mut parser = Parser {
        reader,
        buffer: Vec::new(),
        document: Document::default(),
    };
    while parser.document.format.is_none() {
        parser.step()?;
    }
    let format = parser.document.format.unwrap_or(Format::Xml);
    Ok((
        format,
        Box::new(std::iter::from_fn(move || parser.next().transpose())),
    ))
}

/// Counts the lines that have been consumed, for errors.
struct Lines {
    content: Content,
    line: usize,
    /// Those of the tag or text at hand, all of which the parser holds.
    event_bytes: usize,
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(buffer)?;
        self.consume(len);
        Ok(len)
    }
}

impl BufRead for Lines {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.event_bytes > MAX_EVENT_BYTES {
            return Err(io::Error::other("a tag or text is longer than 16 MiB"));
        }
        self.content.fill_buf()
    }

    fn consume(&mut self, len: usize) {
        if len > 0
            && let Ok(bytes) = self.content.fill_buf()
        {
            self.line += memchr::memchr_iter(b'\n', &bytes[..len]).count();
        }
        self.event_bytes += len;
        self.content.consume(len);
    }
}

struct Parser {
    reader: Reader<Lines>,
    buffer: Vec<u8>,
    document: Document,
}

impl Parser {
    fn next(&mut self) -> Result<Option<Block>> {
        loop {
            let has_ended = !self.step()?;
            if self.document.open.is_some() {
                continue;
            }
            for (kind, builder) in Kind::ALL.into_iter().zip(&mut self.document.builders) {
                let is_full = builder.len() >= BLOCK_ROWS || builder.bytes() >= BLOCK_BYTES;
                if is_full || (has_ended && builder.len() > 0) {
                    return builder.finish(kind).map(Some);
                }
            }
            if has_ended {
                return Ok(None);
            }
        }
    }

    /// Takes one event, and says whether more may follow.
    fn step(&mut self) -> Result<bool> {
        self.buffer.clear();
        self.reader.get_mut().event_bytes = 0;
        let document = &mut self.document;
        let outcome = match self.reader.read_event_into(&mut self.buffer) {
            Ok(Event::Start(element)) => document.start(&element),
            Ok(Event::End(_)) => document.end(),
            Ok(Event::Text(text)) => document.text(&text),
            Ok(Event::Eof) if document.format.is_none() => Err(not_osm()),
            Ok(Event::Eof) if document.depth > 0 => Err(Error::invalid("the file is cut short")),
            Ok(Event::Eof) => return Ok(false),
            Ok(_) => Ok(()),
            Err(quick_xml::Error::Io(error)) => {
                Err(unreadable(io::Error::new(error.kind(), error)))
            }
            Err(error) => Err(Error::Invalid(format!("invalid XML: {error}"))),
        };
        let line = self.reader.get_ref().line;
        outcome
            .map(|()| true)
            .map_err(|error| error.at(format_args!("line {line}")))
    }
}

fn not_osm() -> Error {
    Error::invalid("it is not OpenStreetMap PBF, nor XML with the root <osm> or <osmChange>")
}

#[derive(Default)]
struct Document {
    format: Option<Format>,
    builders: [Builder; 3],
    /// How many elements are open.
    depth: usize,
    is_deleting: bool,
    is_in_remark: bool,
    /// The entity whose children are being read, and its depth.
    open: Option<(Kind, Entity<'static>, usize)>,
    user_name: String,
    way_locations: Vec<Location>,
}

impl Document {
    fn start(&mut self, element: &BytesStart) -> Result<()> {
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
            [Attribute(_, Some(version))] if version != "0.6" => Err(Error::Invalid(format!(
                "its format has version {version:?}, not 0.6"
            ))),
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

    fn end(&mut self) -> Result<()> {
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

    fn text(&self, text: &[u8]) -> Result<()> {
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

/// A name, and its value if the element has one.
struct Attribute<'a>(&'static str, Option<Cow<'a, str>>);

impl Attribute<'_> {
    fn text(&self) -> &str {
        self.1.as_deref().unwrap_or_default()
    }

    fn parse<T: FromStr>(&self) -> Result<Option<T>> {
        let text = Some(self.text().trim_ascii()).filter(|text| !text.is_empty());
        text.map(|text| text.parse().map_err(|_| self.wrong()))
            .transpose()
    }

    fn missing(&self) -> Error {
        Error::Invalid(format!("the attribute {} is missing", self.0))
    }

    fn wrong(&self) -> Error {
        Error::Invalid(format!("{:?} is not a valid {}", self.text(), self.0))
    }
}

fn attributes<'a, const N: usize>(
    element: &'a BytesStart,
    names: [&'static str; N],
) -> Result<[Attribute<'a>; N]> {
    let invalid = |error: &dyn std::error::Error| Error::Invalid(format!("invalid XML: {error}"));
    let mut found = names.map(|name| Attribute(name, None));
    for attribute in element.attributes().with_checks(false) {
        let attribute = attribute.map_err(|error| invalid(&error))?;
        let wanted = found
            .iter_mut()
            .find(|own| own.0.as_bytes() == attribute.key.into_inner());
        let (Some(wanted), Cow::Borrowed(raw)) = (wanted, attribute.value) else {
            continue;
        };
        let text = str::from_utf8(raw).map_err(|_| Error::invalid("the text is not UTF-8"))?;
        let value = match raw.iter().any(|&byte| byte == b'&' || byte < b' ') {
            false => Cow::Borrowed(text),
            true => {
                // In XML, a line break or a tab that is not escaped stands for a space.
                let spaced = text.replace("\r\n", " ").replace(['\r', '\n', '\t'], " ");
                let unescaped =
                    quick_xml::escape::unescape(&spaced).map_err(|error| invalid(&error))?;
                Cow::Owned(unescaped.into_owned())
            }
        };
        if wanted.1.replace(value).is_some() {
            return Err(Error::Invalid(format!(
                "the attribute {} is given twice",
                wanted.0
            )));
        }
    }
    Ok(found)
}
