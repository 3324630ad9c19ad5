//! Gzip, zip and character sets. Readers need more than one pass, so each gives a temporary file.

use std::io::{self, BufRead, Read, Write};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{DecoderResult, Encoding};
use flate2::bufread::MultiGzDecoder;
use zip::ZipArchive;

use super::format::{Format, extension};
use super::origin::Origin;
use super::pattern::select;
use crate::layers::choose_layer;
use crate::{Error, InputFile, Result};

/// The parts of a Shapefile that are read.
const SIDECARS: [&str; 4] = ["shx", "dbf", "prj", "cpg"];

pub(super) fn gunzip(file: &InputFile) -> Result<InputFile> {
    file.with_content(|out| copy(MultiGzDecoder::new(file.reader()), out))
}

/// The archive's one data file, or the one that `layer` names.
pub(super) fn unzip(file: &InputFile, layer: Option<&str>) -> Result<InputFile> {
    let damaged = |error| Error::Invalid(format!("cannot read it as a zip archive: {error}"));
    let mut archive = ZipArchive::new(file.reader()).map_err(damaged)?;
    let names = archive.file_names().map(|name| name.map(String::from));
    let names: Vec<String> = names.collect::<Result<_, _>>().map_err(damaged)?;
    let is_file = |(name, _): &(String, usize)| !name.ends_with('/');
    let mut data = select(
        names.iter().cloned().zip(0..).filter(is_file).collect(),
        None,
    );
    data.retain(|&index| Format::of_extension(&extension(&names[index])).is_some());
    let stem = |index: usize| Path::new(&names[index]).with_extension("");
    let chosen = match data[..] {
        [] => {
            return Err(Error::invalid(
                "the archive holds no file of a known format",
            ));
        }
        // The layer may be one within the file.
        [only] if extension(&names[only]) == "gpkg" => only,
        _ => {
            let own_name = |&index: &usize| Some(stem(index).file_name()?.to_str()?.to_owned());
            let layers: Vec<_> = data
                .iter()
                .map(|i| own_name(i).unwrap_or_default())
                .collect();
            data[choose_layer(&layers, layer)?]
        }
    };

    let mut extract = |index: usize, origin: Origin| -> Result<InputFile> {
        let member = archive.by_index(index).map_err(damaged)?;
        let name = format!("{}/{}", file.name(), names[index]);
        let extracted = file.with_content(|out| copy(member, out))?;
        Ok(extracted.renamed(&name, Arc::new(origin)))
    };
    let is_sidecar = |&index: &usize| {
        stem(index) == stem(chosen) && SIDECARS.contains(&extension(&names[index]).as_str())
    };
    let sidecars = (0..names.len()).filter(is_sidecar);
    let sidecars = sidecars.map(|index| extract(index, Origin::Archive(Vec::new())));
    let sidecars = sidecars.collect::<Result<_>>()?;
    extract(chosen, Origin::Archive(sidecars))
}

/// Text in another character set, as UTF-8. A byte order mark overrules `charset`.
pub(super) fn to_utf8(file: &InputFile, charset: &'static Encoding) -> Result<InputFile> {
    let (mut reader, mut decoder) = (file.reader(), charset.new_decoder());
    let (mut text, mut offset) = (vec![0; 1 << 16], 0);
    file.with_content(|out| {
        loop {
            let bytes = reader.fill_buf()?;
            let is_last = bytes.is_empty();
            let (outcome, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, &mut text, is_last);
            reader.consume(read);
            offset += read;
            out.write_all(&text[..written])?;
            match outcome {
                DecoderResult::Malformed(..) => {
                    let name = decoder.encoding().name();
                    return Err(Error::Invalid(format!("byte {offset} is not {name}")));
                }
                DecoderResult::InputEmpty if is_last => return Ok(()),
                _ => {}
            }
        }
    })
}

fn copy(mut packed: impl Read, out: &mut dyn Write) -> Result<()> {
    match io::copy(&mut packed, out) {
        Ok(_) => Ok(()),
        Err(error) if error.raw_os_error().is_some() => Err(Error::Io(error).at("unpacking it")),
        Err(error) => Err(Error::Invalid(format!("cannot unpack it: {error}"))),
    }
}
