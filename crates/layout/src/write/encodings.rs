//! Chooses each column's encoding by trying the candidates on a sample.

use arrow::array::{ArrayRef, RecordBatch};
use parquet::basic::{Compression, Encoding, PageType, Type as PhysicalType};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::encode::{encode_columns, with_coverings};
use super::error::Result;
use super::groups::PAGE_BYTES;
use super::schema::FileSchema;

/// Reading one row decodes its columns' whole dictionaries, so one is larger than the first of
/// these only where that saves room.
const SMALL_DICTIONARY_BYTES: usize = 32 << 10;
const MAX_DICTIONARY_BYTES: usize = 1 << 20;

/// The rows that settle a column, unless its dictionary would pay off only over more of them.
const FIRST_TRIAL_ROWS: usize = 4096;

/// The quickest to decode is chosen among those that come this close to the smallest.
const CLOSE_ENOUGH: f64 = 1.025;

#[derive(Clone, Copy)]
struct Choice {
    /// The most that its dictionary may take, if it has one.
    dictionary_bytes: Option<usize>,
    /// Also what a dictionary that overflows falls back to.
    encoding: Encoding,
    is_compressed: bool,
}

const PLAIN: Choice = Choice {
    dictionary_bytes: None,
    encoding: Encoding::PLAIN,
    is_compressed: true,
};

/// A choice for each leaf column of the file.
#[derive(Default)]
pub(super) struct Encodings(Vec<Choice>);

impl Encodings {
    /// The rows that a trial needs.
    pub const SAMPLE: usize = 16_384;

    pub fn by_trial(schema: &FileSchema, sample: &RecordBatch, page_rows: usize) -> Result<Self> {
        let (columns, _) = with_coverings(schema, sample)?;
        let root = |leaf| schema.parquet.get_column_root_idx(leaf);
        let trial = |rows: &dyn Fn(usize) -> usize| {
            let some = columns.iter().enumerate().map(|(index, column)| {
                // WKB stays plain, because readers then use it where it lies in the page.
                let rows = if schema.is_wkb(index) { 1 } else { rows(index) };
                column.slice(0, rows.min(column.len()))
            });
            Trial::of_each_leaf(schema, &Vec::from_iter(some), page_rows)
        };
        let mut trials = trial(&|_| FIRST_TRIAL_ROWS)?;
        let open = (0..trials.len()).filter(|&leaf| trials[leaf].needs_more_rows());
        let open = Vec::from_iter(open.map(root));
        if !open.is_empty() && sample.num_rows() > FIRST_TRIAL_ROWS {
            let longer = trial(&|index| if open.contains(&index) { usize::MAX } else { 1 })?;
            let longer = longer.into_iter().enumerate();
            for (leaf, own) in longer.filter(|(leaf, _)| open.contains(&root(*leaf))) {
                trials[leaf] = own;
            }
        }
        let choices = trials.iter().enumerate().map(|(leaf, trial)| {
            match schema.parquet.column(leaf).physical_type() {
                _ if schema.is_wkb(root(leaf)) => PLAIN,
                physical => trial.best(physical == PhysicalType::BYTE_ARRAY),
            }
        });
        Ok(Self(choices.collect()))
    }

    pub fn properties(&self, schema: &FileSchema, page_rows: usize) -> WriterProperties {
        let mut builder = WriterProperties::builder()
            .set_data_page_row_count_limit(page_rows)
            .set_write_batch_size(page_rows)
            .set_data_page_size_limit(PAGE_BYTES)
            .set_compression(schema.codec.0);
        for (index, (leaf, choice)) in schema.parquet.columns().iter().zip(&self.0).enumerate() {
            let path = || leaf.path().clone();
            builder = builder
                .set_column_dictionary_enabled(path(), choice.dictionary_bytes.is_some())
                .set_column_encoding(path(), choice.encoding);
            if let Some(limit) = choice.dictionary_bytes {
                builder = builder.set_column_dictionary_page_size_limit(path(), limit);
            }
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
    values: f64,
    is_all_dictionary: bool,
}

impl Outcome {
    fn new(tried: Choice, chunk: &ColumnChunkMetaData) -> Self {
        let mut pages = chunk.page_encoding_stats().into_iter().flatten();
        Self {
            tried,
            compressed_bytes: chunk.compressed_size() as f64,
            raw_bytes: chunk.uncompressed_size() as f64,
            values: chunk.num_values() as f64,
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

/// How the candidates did on one leaf column.
struct Trial {
    plain: Outcome,
    special: Outcome,
    dictionary: Outcome,
}

impl Trial {
    fn of_each_leaf(
        schema: &FileSchema,
        columns: &[ArrayRef],
        page_rows: usize,
    ) -> Result<Vec<Self>> {
        let attempt = |choose: fn(PhysicalType) -> Choice| -> Result<Vec<Outcome>> {
            let leaves = schema.parquet.columns().iter();
            let choices = Encodings(leaves.map(|leaf| choose(leaf.physical_type())).collect());
            let mut chunks =
                encode_columns(schema, columns, choices.properties(schema, page_rows))?;
            let outcomes = choices.0.into_iter().zip(&mut chunks);
            Ok(outcomes
                .map(|(choice, chunk)| Outcome::new(choice, &chunk.close_mut().metadata))
                .collect())
        };
        let special = |physical| Choice {
            encoding: special_encoding(physical),
            ..PLAIN
        };
        let dictionary = |_| Choice {
            dictionary_bytes: Some(MAX_DICTIONARY_BYTES),
            ..PLAIN
        };
        let (dictionary, (plain, special)) = rayon::join(
            || attempt(dictionary),
            || rayon::join(|| attempt(|_| PLAIN), || attempt(special)),
        );
        let all = plain?.into_iter().zip(special?).zip(dictionary?);
        Ok(all
            .map(|((plain, special), dictionary)| Self {
                plain,
                special,
                dictionary,
            })
            .collect())
    }

    /// Whether values repeat, and yet are so many that their dictionary is still growing.
    fn needs_more_rows(&self) -> bool {
        let Self {
            plain, dictionary, ..
        } = self;
        let index_bytes = dictionary.values * dictionary.values.log2().ceil() / 8.0;
        dictionary.raw_bytes - index_bytes < 0.95 * plain.raw_bytes
            && dictionary.raw_bytes > (SMALL_DICTIONARY_BYTES / 4) as f64
    }

    fn best(&self, is_text: bool) -> Choice {
        let Self {
            plain,
            special,
            dictionary,
        } = self;
        let direct = quickest(&[plain, special]);
        // With its indices, which leaves room for the values of other row groups.
        let bytes = dictionary.raw_bytes as usize;
        // Text decodes fastest from a small dictionary, and numbers without one.
        let chosen = match is_text && bytes <= SMALL_DICTIONARY_BYTES {
            _ if !dictionary.is_all_dictionary => return direct,
            true => quickest(&[dictionary, plain, special]),
            false => quickest(&[plain, special, dictionary]),
        };
        match chosen.dictionary_bytes {
            None => chosen,
            Some(most) => Choice {
                dictionary_bytes: Some((2 * bytes).clamp(SMALL_DICTIONARY_BYTES, most)),
                encoding: direct.encoding,
                // The fallback must not go uncompressed because the dictionary's indices could.
                is_compressed: chosen.is_compressed || direct.is_compressed,
            },
        }
    }
}
