//! Chooses each column's encoding by trying the candidates on a sample.

use arrow::array::RecordBatch;
use parquet::basic::{Compression, Encoding, PageType, Type as PhysicalType};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::encode::{encode_columns, with_coverings};
use super::error::Result;
use super::groups::PAGE_BYTES;
use super::schema::FileSchema;

/// Reading one row decodes its columns' whole dictionaries, so they are kept small.
const DICTIONARY_BYTES: usize = 32 << 10;

/// The quickest to decode is chosen among those that come this close to the smallest.
const CLOSE_ENOUGH: f64 = 1.025;

#[derive(Clone, Copy)]
struct Choice {
    has_dictionary: bool,
    /// Also what a dictionary that overflows falls back to.
    encoding: Encoding,
    is_compressed: bool,
}

const PLAIN: Choice = Choice {
    has_dictionary: false,
    encoding: Encoding::PLAIN,
    is_compressed: true,
};

/// A choice for each leaf column of the file.
#[derive(Default)]
pub(super) struct Encodings(Vec<Choice>);

impl Encodings {
    /// The rows that a trial needs.
    pub const SAMPLE: usize = 4096;

    pub fn by_trial(schema: &FileSchema, sample: &RecordBatch, page_rows: usize) -> Result<Self> {
        let (mut columns, _) = with_coverings(schema, sample)?;
        // WKB stays plain, because readers then use it where it lies in the page.
        for geometry in schema.geometries.iter().filter(|own| own.native.is_none()) {
            columns[geometry.index] = columns[geometry.index].slice(0, 1);
        }
        let leaves = schema.parquet.columns();
        let attempt = |choose: &dyn Fn(PhysicalType) -> Choice| -> Result<Vec<Outcome>> {
            let choices = Self(
                leaves
                    .iter()
                    .map(|leaf| choose(leaf.physical_type()))
                    .collect(),
            );
            let chunks = encode_columns(schema, &columns, choices.properties(schema, page_rows))?;
            let outcomes = choices.0.into_iter().zip(&chunks);
            Ok(outcomes
                .map(|(choice, chunk)| Outcome::new(choice, &chunk.close().metadata))
                .collect())
        };
        let plain = attempt(&|_| PLAIN)?;
        let special = attempt(&|physical| Choice {
            encoding: special_encoding(physical),
            ..PLAIN
        })?;
        let dictionary = attempt(&|_| Choice {
            has_dictionary: true,
            ..PLAIN
        })?;
        let choices = (0..leaves.len()).map(|leaf| {
            if schema.is_wkb(schema.parquet.get_column_root_idx(leaf)) {
                return PLAIN;
            }
            let is_text = leaves[leaf].physical_type() == PhysicalType::BYTE_ARRAY;
            best(&plain[leaf], &special[leaf], &dictionary[leaf], is_text)
        });
        Ok(Self(choices.collect()))
    }

    pub fn properties(&self, schema: &FileSchema, page_rows: usize) -> WriterProperties {
        let mut builder = WriterProperties::builder()
            .set_data_page_row_count_limit(page_rows)
            .set_write_batch_size(page_rows)
            .set_data_page_size_limit(PAGE_BYTES)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_compression(schema.codec.0);
        for (index, (leaf, choice)) in schema.parquet.columns().iter().zip(&self.0).enumerate() {
            let path = || leaf.path().clone();
            builder = builder
                .set_column_dictionary_enabled(path(), choice.has_dictionary)
                .set_column_encoding(path(), choice.encoding);
            if !choice.is_compressed {
                builder = builder.set_column_compression(path(), Compression::UNCOMPRESSED);
            }
            // The boxes are known already; the library would parse every geometry again.
            if schema.is_wkb(schema.parquet.get_column_root_idx(index)) {
                builder = builder.set_column_statistics_enabled(path(), EnabledStatistics::None);
            }
        }
        builder.build()
    }
}

/// The encoding made for the type, among those that all common readers know.
fn special_encoding(physical: PhysicalType) -> Encoding {
    match physical {
        PhysicalType::INT32 | PhysicalType::INT64 => Encoding::DELTA_BINARY_PACKED,
        PhysicalType::FLOAT | PhysicalType::DOUBLE => Encoding::BYTE_STREAM_SPLIT,
        PhysicalType::BYTE_ARRAY => Encoding::DELTA_LENGTH_BYTE_ARRAY,
        _ => Encoding::PLAIN,
    }
}

struct Outcome {
    tried: Choice,
    compressed_bytes: f64,
    raw_bytes: f64,
    is_all_dictionary: bool,
}

impl Outcome {
    fn new(tried: Choice, chunk: &ColumnChunkMetaData) -> Self {
        let mut pages = chunk.page_encoding_stats().into_iter().flatten();
        Self {
            tried,
            compressed_bytes: chunk.compressed_size() as f64,
            raw_bytes: chunk.uncompressed_size() as f64,
            is_all_dictionary: pages.all(|pages| {
                pages.page_type == PageType::DICTIONARY_PAGE
                    || pages.encoding == Encoding::RLE_DICTIONARY
            }),
        }
    }
}

/// The outcomes come in the order of their speed.
fn quickest(outcomes: &[&Outcome]) -> Choice {
    let candidates = outcomes.iter().flat_map(|own| {
        let raw = Choice {
            is_compressed: false,
            ..own.tried
        };
        [(raw, own.raw_bytes), (own.tried, own.compressed_bytes)]
    });
    let least = candidates
        .clone()
        .map(|(_, bytes)| bytes)
        .fold(f64::INFINITY, f64::min);
    let mut close = candidates.filter(|(_, bytes)| *bytes <= least * CLOSE_ENOUGH);
    close.next().map_or(PLAIN, |(choice, _)| choice)
}

fn best(plain: &Outcome, special: &Outcome, dictionary: &Outcome, is_text: bool) -> Choice {
    let direct = quickest(&[plain, special]);
    // Text decodes fastest from a dictionary, and numbers without one.
    let chosen = match is_text {
        _ if !dictionary.is_all_dictionary => return direct,
        true => quickest(&[dictionary, plain, special]),
        false => quickest(&[plain, special, dictionary]),
    };
    match chosen.has_dictionary {
        false => chosen,
        true => Choice {
            has_dictionary: true,
            encoding: direct.encoding,
            // The fallback must not go uncompressed because the dictionary's indices could.
            is_compressed: chosen.is_compressed || direct.is_compressed,
        },
    }
}
