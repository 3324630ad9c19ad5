//! Measures how well and how fast each way to store a column of floats does.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::basic::Encoding;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use zfp_rs::{ZfpBitStream, ZfpConfig, ZfpField, ZfpFieldMut, ZfpScalar, ZfpScalarType};

use crate::lossy::Rounding;
use crate::{Codec, WriteError, WriteOptions};

type Result<T> = std::result::Result<T, WriteError>;

const CODECS: [&str; 7] = [
    "none", "snappy", "lz4", "zstd:2", "zstd:9", "gzip:6", "brotli:1",
];
/// `None` is a dictionary.
const ENCODINGS: [(&str, Option<Encoding>); 3] = [
    ("plain", Some(Encoding::PLAIN)),
    ("dictionary", None),
    ("byte_stream_split", Some(Encoding::BYTE_STREAM_SPLIT)),
];
/// Something quicker than this is run again, and its best time taken.
const MEASURABLE: Duration = Duration::from_millis(10);

/// One way to store the values.
#[derive(Debug, Clone)]
pub struct Trial {
    pub encoding: &'static str,
    pub codec: String,
    /// The error that a lossy way was allowed.
    pub tolerance: Option<f64>,
    /// The size in memory over the stored size.
    pub ratio: f64,
    /// In bytes of memory a second, on one core.
    pub write_speed: f64,
    pub read_speed: f64,
    /// Infinite if a NaN or an infinity did not come back.
    pub largest_error: f64,
}

/// The bits that a value takes at best in a code that looks at one value at a time.
pub fn entropy(values: &ArrayRef) -> Result<f64> {
    let mut bits: Vec<u64> = doubles(values)?.into_iter().map(f64::to_bits).collect();
    bits.sort_unstable();
    let shares = bits
        .chunk_by(u64::eq)
        .map(|run| run.len() as f64 / bits.len() as f64);
    Ok(shares.map(|share| share * share.recip().log2()).sum())
}

/// Three powers of ten, from a hundredth of the range of the values down.
pub fn default_tolerances(values: &ArrayRef) -> Result<Vec<f64>> {
    let finite = doubles(values)?
        .into_iter()
        .filter(|value| value.is_finite());
    let range = finite.clone().fold(f64::MIN, f64::max) - finite.fold(f64::MAX, f64::min);
    let magnitude = if range.is_normal() {
        range.log10().floor() as i32
    } else {
        0
    };
    let powers = [2, 5, 8].map(|digits| format!("1e{}", magnitude - digits).parse::<f64>());
    Ok(powers
        .into_iter()
        .flatten()
        .filter(|power| power.is_normal())
        .collect())
}

/// Tries each encoding with each codec, and then rounding and ZFP at each tolerance. The values
/// are `Float32` or `Float64`, at least one and none of them null.
pub fn trials(values: &ArrayRef, tolerances: &[f64]) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for (name, encoding) in ENCODINGS {
        for codec in CODECS {
            trials.push(parquet_trial(values, name, encoding, codec.parse()?, None)?);
        }
    }
    for &tolerance in tolerances {
        for (name, encoding) in [
            ("rounded plain", ENCODINGS[0].1),
            ("rounded byte_stream_split", ENCODINGS[2].1),
        ] {
            trials.push(parquet_trial(
                values,
                name,
                encoding,
                Codec::default(),
                Some(tolerance),
            )?);
        }
        trials.push(match values.as_primitive_opt::<Float32Type>() {
            Some(singles) => zfp_trial(singles.values(), ZfpScalarType::F32, tolerance)?,
            None => zfp_trial(&doubles(values)?, ZfpScalarType::F64, tolerance)?,
        });
    }
    Ok(trials)
}

/// In pages and row groups of the sizes that tables have.
fn parquet_trial(
    values: &ArrayRef,
    name: &'static str,
    encoding: Option<Encoding>,
    codec: Codec,
    tolerance: Option<f64>,
) -> Result<Trial> {
    let layout = WriteOptions::default();
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(layout.row_group_rows))
        .set_data_page_row_count_limit(layout.page_rows)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_dictionary_enabled(encoding.is_none())
        .set_encoding(encoding.unwrap_or(Encoding::PLAIN))
        .set_compression(codec.0)
        .build();
    let ((file, stored), write_time) = timed(|| {
        let values = tolerance.map_or(Arc::clone(values), |bound| {
            Rounding::new(bound).apply_to(values)
        });
        let batch = RecordBatch::try_from_iter([("value", values)])?;
        let mut file = Vec::new();
        let mut writer = ArrowWriter::try_new(&mut file, batch.schema(), Some(properties.clone()))?;
        writer.write(&batch)?;
        let stored: i64 = writer
            .close()?
            .row_groups()
            .iter()
            .map(|group| group.compressed_size())
            .sum();
        Ok((Bytes::from(file), stored))
    })?;
    let (back, read_time) = timed(|| {
        Ok(
            ParquetRecordBatchReader::try_new(file.clone(), values.len())?
                .next()
                .transpose()?,
        )
    })?;
    let back = back.map(|batch| doubles(batch.column(0))).transpose()?;
    let bytes = (values.len() * values.data_type().primitive_width().unwrap_or(8)) as f64;
    Ok(Trial {
        encoding: name,
        codec: codec.to_string(),
        tolerance,
        ratio: bytes / stored as f64,
        write_speed: bytes / write_time,
        read_speed: bytes / read_time,
        largest_error: largest_error(&doubles(values)?, &back.unwrap_or_default()),
    })
}

fn zfp_trial<T: ZfpScalar + Into<f64> + Copy>(
    values: &[T],
    scalar: ZfpScalarType,
    tolerance: f64,
) -> Result<Trial> {
    fn failed(cause: impl std::fmt::Display) -> WriteError {
        WriteError::InvalidInput(format!("ZFP: {cause}"))
    }
    let config = ZfpConfig::fixed_accuracy(tolerance);
    let field = ZfpField::new(values, [values.len()]).map_err(failed)?;
    let room = config
        .maximum_size(scalar, field.dims())
        .ok_or_else(|| failed("too many values"))?;
    let mut stream = ZfpBitStream::new(room).map_err(failed)?;
    let (stored, write_time) = timed(|| {
        stream.rewind();
        stream.compress(&config, &field).map_err(failed)
    })?;
    let mut back = values.to_vec();
    let (_, read_time) = timed(|| {
        stream.rewind();
        let mut field = ZfpFieldMut::new(&mut back, [values.len()]).map_err(failed)?;
        stream.decompress(&config, &mut field).map_err(failed)
    })?;
    let bytes = size_of_val(values) as f64;
    Ok(Trial {
        encoding: "zfp",
        codec: "none".into(),
        tolerance: Some(tolerance),
        ratio: bytes / stored as f64,
        write_speed: bytes / write_time,
        read_speed: bytes / read_time,
        largest_error: largest_error(values, &back),
    })
}

/// The outcome, and the seconds that it took.
fn timed<T>(mut work: impl FnMut() -> Result<T>) -> Result<(T, f64)> {
    let (first_start, mut best) = (Instant::now(), Duration::MAX);
    loop {
        let start = Instant::now();
        let outcome = black_box(work()?);
        best = best.min(start.elapsed());
        if first_start.elapsed() >= MEASURABLE {
            return Ok((outcome, best.as_secs_f64()));
        }
    }
}

fn largest_error<T: Into<f64> + Copy>(given: &[T], back: &[T]) -> f64 {
    let errors = given.iter().zip(back).map(|(&given, &back)| {
        let (given, back): (f64, f64) = (given.into(), back.into());
        match (given - back).abs() {
            _ if given == back || given.is_nan() && back.is_nan() => 0.0,
            error if error.is_nan() => f64::INFINITY,
            error => error,
        }
    });
    errors.fold(0.0, f64::max)
}

fn doubles(values: &ArrayRef) -> Result<Vec<f64>> {
    Ok(cast(values, &DataType::Float64)?
        .as_primitive::<Float64Type>()
        .values()
        .to_vec())
}
