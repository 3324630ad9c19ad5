//! Rows as CSV and TSV. Most of the text is WKT, which the `csv` crate would copy byte by byte.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use memchr::memchr;

use super::{OutputFormat, as_text};
use crate::Result;

pub(super) fn write_header(format: OutputFormat, schema: &Schema, out: &mut Vec<u8>) {
    let names = schema.fields().iter().map(|field| field.name().as_str());
    write_record(format, names, out);
}

pub(super) fn encode(format: OutputFormat, batch: &RecordBatch) -> Result<Vec<u8>> {
    let columns = as_text(batch)?;
    let bytes = columns
        .iter()
        .map(|own| own.value_data().len() + 3 * batch.num_rows());
    let mut out = Vec::with_capacity(bytes.sum());
    for row in 0..batch.num_rows() {
        write_record(
            format,
            columns.iter().map(|column| column.value(row)),
            &mut out,
        );
    }
    Ok(out)
}

#[inline]
fn write_record<'a>(format: OutputFormat, cells: impl Iterator<Item = &'a str>, out: &mut Vec<u8>) {
    let delimiter = match format {
        OutputFormat::Tsv => b'\t',
        _ => b',',
    };
    let start = out.len();
    for (index, cell) in cells.enumerate() {
        if index > 0 {
            out.push(delimiter);
        }
        write_field(cell.as_bytes(), delimiter, out);
    }
    // Readers skip an empty line.
    if out.len() == start {
        out.extend(b"\"\"");
    }
    out.push(b'\n');
}

#[inline]
fn write_field(mut cell: &[u8], delimiter: u8, out: &mut Vec<u8>) {
    let is_special = |&byte: &u8| byte == delimiter || matches!(byte, b'"' | b'\n' | b'\r');
    if !cell.iter().any(is_special) {
        return out.extend_from_slice(cell);
    }
    out.push(b'"');
    while let Some(quote) = memchr(b'"', cell) {
        out.extend_from_slice(&cell[..=quote]);
        out.push(b'"');
        cell = &cell[quote + 1..];
    }
    out.extend_from_slice(cell);
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn records_are_those_of_the_csv_crate() {
        let mut rng = StdRng::seed_from_u64(1);
        for round in 0..5000 {
            let mut cell = || {
                let letters = ['a', ' ', '"', ',', '\t', '\n', '\r', 'é'];
                String::from_iter(
                    (0..rng.random_range(0..4)).map(|_| letters[rng.random_range(0..8)]),
                )
            };
            let cells = Vec::from_iter((0..=round % 3).map(|_| cell()));
            let mut writer = csv::Writer::from_writer(Vec::new());
            writer.write_record(&cells).unwrap();
            let mut own = Vec::new();
            write_record(
                OutputFormat::Csv,
                cells.iter().map(String::as_str),
                &mut own,
            );
            assert_eq!(own, writer.into_inner().unwrap());
        }
    }
}
