//! Streams OSM XML, or the osmChange of a change file, into blocks.

mod attributes;
mod document;

use std::io::{self, BufRead, Read};

use document::{Document, not_osm};
use quick_xml::Reader;
use quick_xml::events::Event;

use super::{Blocks, Content, Format, unreadable};
use crate::block::Block;
use crate::{Error, Kind, Result};

const BLOCK_ROWS: usize = 8192;
const BLOCK_BYTES: usize = 4 << 20;
const MAX_EVENT_BYTES: usize = 16 << 20;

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
