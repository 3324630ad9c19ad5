//! Files to blocks of entities: nodes, then ways, then relations, each by rising id.

mod pbf;
mod primitives;
mod sort;
mod wire;
mod xml;

use std::io::{BufRead, BufReader};
use std::sync::Arc;

pub(crate) use sort::{Repeats, Sorted, Sorter, is_older};

use crate::block::Block;
use crate::{Error, Result};

pub(crate) type Blocks<'a> = Box<dyn Iterator<Item = Result<Block>> + 'a>;

type Content = Box<dyn BufRead>;

const HISTORY: &str = "it is a history file, with old versions and deleted entities; \
                       `osmium time-filter` makes a file of one moment from it";

/// A file that can be read any number of times.
#[derive(Clone)]
pub struct Input {
    name: Arc<str>,
    open: Arc<dyn Fn() -> Content + Send + Sync>,
}

impl Input {
    pub fn new<R: BufRead + 'static>(
        name: &str,
        open: impl Fn() -> R + Send + Sync + 'static,
    ) -> Self {
        let open = Arc::new(move || Box::new(open()) as Content);
        Self {
            name: name.into(),
            open,
        }
    }

    /// Goes by the content, whatever the name says.
    fn read(&self, memory: usize) -> Result<(Format, Blocks<'static>)> {
        let buffered = |unpacked: Box<dyn std::io::Read>| -> Content {
            Box::new(BufReader::with_capacity(1 << 16, unpacked))
        };
        let open = || -> Result<(Format, Blocks)> {
            let mut content = (self.open)();
            content = match content.fill_buf().map_err(unreadable)? {
                [0x1f, 0x8b, ..] => {
                    buffered(Box::new(flate2::bufread::MultiGzDecoder::new(content)))
                }
                [b'B', b'Z', b'h', ..] => {
                    buffered(Box::new(bzip2::bufread::MultiBzDecoder::new(content)))
                }
                _ => content,
            };
            match content.fill_buf().map_err(unreadable)? {
                [] => Err(Error::invalid("the file is empty")),
                [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
                    Err(Error::invalid("it is in UTF-16; save it as UTF-8"))
                }
                [0, 0, ..] => Ok((Format::Pbf, pbf::read(content, memory)?)),
                _ => xml::read(content),
            }
        };
        let name = self.name.clone();
        let (format, blocks) = open().map_err(|error| error.at(&name))?;
        Ok((
            format,
            Box::new(blocks.map(move |block| block.map_err(|error| error.at(&name)))),
        ))
    }
}

fn unreadable(error: std::io::Error) -> Error {
    match error.kind() {
        std::io::ErrorKind::UnexpectedEof => Error::invalid("the file is cut short"),
        _ => Error::Invalid(format!("cannot read it: {error}")),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Pbf,
    Xml,
    Changes,
}

/// The files of one load: either all data, or all changes.
#[derive(Clone)]
pub struct Files {
    inputs: Vec<Input>,
    is_change: bool,
    /// Nearly every PBF file is in order, so one is taken to be until it turns out otherwise.
    needs_sorting: bool,
}

impl Files {
    /// Reads the beginning of each.
    pub fn open(inputs: Vec<Input>) -> Result<Self> {
        let formats = inputs.iter().map(|input| Ok(input.read(0)?.0));
        let formats = formats.collect::<Result<Vec<_>>>()?;
        let changes = formats
            .iter()
            .filter(|&&format| format == Format::Changes)
            .count();
        if formats.is_empty() {
            return Err(Error::invalid("the load has no file"));
        }
        if changes != 0 && changes != formats.len() {
            return Err(Error::invalid(
                "one load takes either data files or change files, not both",
            ));
        }
        Ok(Self {
            inputs,
            is_change: changes > 0,
            needs_sorting: formats != [Format::Pbf],
        })
    }

    pub fn is_change(&self) -> bool {
        self.is_change
    }

    /// The same files, for a load that does not count on their order.
    pub fn sorting(self) -> Self {
        Self {
            needs_sorting: true,
            ..self
        }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = Arc<str>> {
        self.inputs.iter().map(|input| input.name.clone())
    }

    /// Sorts the entities if they need it, and then shows `on_read` each block, after the position
    /// of its file.
    pub(crate) fn in_order(
        &self,
        memory: usize,
        mut on_read: impl FnMut(usize, &Block) -> Result<()>,
    ) -> Result<Ordered> {
        if !self.needs_sorting {
            return Ok(Ordered::InFile(self.inputs[0].clone(), memory));
        }
        let names = Vec::from_iter(self.names()).join(", ");
        let repeats = if self.is_change {
            Repeats::LatestWins
        } else {
            Repeats::MustAgree(names)
        };
        let mut sorter = Sorter::new(repeats, memory);
        for (file, input) in self.inputs.iter().enumerate() {
            for block in input.read(memory)?.1 {
                let block = block?;
                on_read(file, &block)?;
                sorter.push(block)?;
            }
        }
        Ok(Ordered::Sorted(sorter.finish()?))
    }
}

/// Entities that can be read in order, any number of times.
pub(crate) enum Ordered {
    InFile(Input, usize),
    Sorted(Sorted),
}

impl Ordered {
    pub fn blocks(&self) -> Result<Blocks<'_>> {
        let blocks = match self {
            Self::Sorted(sorted) => return Ok(sorted.blocks()),
            Self::InFile(input, memory) => input.read(*memory)?.1,
        };
        let mut last = None;
        Ok(Box::new(blocks.map(move |block| {
            let block = block?;
            let (kind, ids) = (block.kind, block.ids());
            if last >= Some((kind, ids[0])) || !ids.is_sorted_by(|a, b| a < b) {
                return Err(Error::Unsorted);
            }
            last = Some((kind, ids[ids.len() - 1]));
            Ok(block)
        })))
    }
}
