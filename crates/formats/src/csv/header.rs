//! Finds a CSV file's delimiter and header, below any title.

use std::collections::{HashMap, HashSet};

use super::records::{Dialect, Record};
use crate::charset::utf8;
use crate::guess::parse_float;
use crate::input::extension;
use crate::source::{MAX_ROW_BYTES, free_name};
use crate::{Error, InputFile, Result};

const SAMPLE_BYTES: u64 = 256 << 10;
const SAMPLE_RECORDS: usize = 200;
/// The last of those that fit alike is taken. Decimal commas can fit as well as semicolons do.
const DELIMITERS: [u8; 4] = [b'|', b',', b';', b'\t'];

type Fields = Vec<Vec<u8>>;

pub(super) struct Header {
    pub dialect: Dialect,
    /// One for each field, all different.
    pub names: Vec<String>,
    /// For each field, whether the file gave it a name.
    pub is_named: Vec<bool>,
    /// Where the rows begin.
    pub end: u64,
    /// The first rows.
    pub sample: Vec<Fields>,
}

impl Header {
    pub fn read(file: &InputFile, mut delimiter: Option<u8>) -> Result<Self> {
        let mut start = file.read(0..SAMPLE_BYTES)?;
        // One boundary can be longer than that.
        while memchr::memchr2_iter(b'\n', b'\r', &start).nth(8).is_none()
            && (start.len() as u64) < file.len().min(MAX_ROW_BYTES as u64)
        {
            start = file.read(0..4 * start.len() as u64)?;
        }
        let mut text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
        if let [b's', b'e', b'p', b'=', told, b'\r' | b'\n', rest @ ..] = text {
            (delimiter, text) = (delimiter.or(Some(*told)), rest);
        }
        if text.trim_ascii_start().starts_with(b"```") {
            return Err(Error::invalid("remove the ``` lines around the table"));
        }
        let is_whole = start.len() as u64 == file.len();
        let usual = if extension(file.name()) == "tsv" {
            b'\t'
        } else {
            b','
        };
        let candidates = delimiter.map_or(DELIMITERS.to_vec(), |given| vec![given]);
        let samples = candidates
            .into_iter()
            .map(|own| Sample::new(text, own, is_whole));

        let best = samples.max_by_key(|sample| match sample.width {
            0..=1 => (0, usize::from(sample.delimiter == usual)),
            width => (sample.fitting, width),
        });
        let Sample {
            delimiter,
            records,
            width,
            ..
        } = best.expect("there is a candidate");

        let titles = title_rows(&records, width);

        let (header, end) = records
            .get(titles)
            .cloned()
            .ok_or_else(|| Error::invalid("it has no header"))?;
        let is_spaced = header.len() > 1 && header.iter().skip(1).all(|f| f.starts_with(b" "));
        let dialect = Dialect {
            delimiter,
            is_spaced,
        };
        let given = header
            .iter()
            .map(|name| Ok(utf8(name)?.trim().trim_matches('"')));
        let given = given
            .collect::<Result<Vec<_>>>()
            .map_err(|error| error.at("the header"))?;
        let mut taken = HashSet::new();
        let names = given.iter().zip(1..).map(|(name, number)| {
            let wanted = match *name {
                "" => format!("column_{number}"),
                name => name.to_owned(),
            };
            let name = free_name(&wanted, |name| taken.contains(name));
            taken.insert(name.clone());
            name
        });
        Ok(Self {
            dialect,
            names: names.collect(),
            is_named: given.iter().map(|name| !name.is_empty()).collect(),
            end: (start.len() - text.len() + end) as u64,
            sample: Vec::from_iter(
                first_records(&text[end..], dialect, is_whole)
                    .into_iter()
                    .map(|(record, _)| record),
            ),
        })
    }

    /// Fails unless the record has a field for each name, and at most empty ones beyond.
    pub fn check_width(&self, record: &Record) -> Result<()> {
        let (own, wanted) = (record.len(), self.names.len());
        let named = self
            .is_named
            .iter()
            .rposition(|&named| named)
            .map_or(0, |last| last + 1);
        if own >= named
            && record
                .iter()
                .skip(wanted)
                .all(|f| f.trim_ascii().is_empty())
        {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "it has {own} fields, but the header has {wanted}"
        )))
    }
}

/// The first records, as one delimiter splits them.
struct Sample {
    delimiter: u8,
    /// Each with where it ends.
    records: Vec<(Fields, usize)>,
    /// The usual number of fields, and how many records have it.
    width: usize,
    fitting: usize,
}

impl Sample {
    fn new(text: &[u8], delimiter: u8, is_whole: bool) -> Self {
        let records = first_records(
            text,
            Dialect {
                delimiter,
                is_spaced: false,
            },
            is_whole,
        );
        let mut counts = HashMap::new();
        for (record, _) in &records {
            *counts.entry(record.len()).or_insert(0) += 1;
        }
        let widths = counts.into_iter().map(|(width, count)| (count, width));
        let (fitting, width) = widths
            .filter(|(_, width)| *width > 1)
            .max()
            .unwrap_or((0, 1));
        // A few values of a lone column can hold any character.
        let width = if fitting * 3 < records.len() {
            1
        } else {
            width
        };
        Self {
            delimiter,
            records,
            width,
            fitting,
        }
    }
}

/// Each with where it ends.
fn first_records(text: &[u8], dialect: Dialect, is_whole: bool) -> Vec<(Fields, usize)> {
    let cut = memchr::memchr2_iter(b'\n', b'\r', text).nth(4 * SAMPLE_RECORDS);
    let mut records = Vec::new();
    dialect.for_each(&text[..cut.unwrap_or(text.len())], |record, place| {
        records.push((
            record.iter().map(|field| field.to_vec()).collect(),
            place.end,
        ));
    });
    if !is_whole || cut.is_some() {
        records.pop();
    }
    records.truncate(SAMPLE_RECORDS);
    records
}

/// How many records lie above the header. A title fills at most half of the columns, or just the
/// first; the header below it fills more than that, and holds no number.
fn title_rows(records: &[(Fields, usize)], width: usize) -> usize {
    let filled = |record: &Fields| record.iter().filter(|f| !f.trim_ascii().is_empty()).count();
    let most = records.iter().map(|(record, _)| filled(record)).max();
    let is_title = |record: &Fields| {
        let is_sparse = most > Some(2) && Some(filled(record) * 2) <= most;
        is_sparse
            || record.len() == 1 && width > 1
            || record.len() < width && record[0].starts_with(b"#")
    };
    let titles = records
        .iter()
        .take_while(|(record, _)| is_title(record))
        .count();
    let is_header = |(record, _): &(Fields, usize)| {
        record
            .iter()
            .all(|name| parse_float(name.trim_ascii()).is_none())
    };
    match records.get(titles) {
        Some(next) if is_header(next) => titles,
        _ => 0,
    }
}
