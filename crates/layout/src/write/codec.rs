//! How pages are compressed.

use std::fmt;
use std::str::FromStr;

use parquet::basic::{BrotliLevel, Compression, GzipLevel, ZstdLevel};

use super::error::WriteError;

/// A codec and its level, spelled as `zstd`, `zstd:9` or `none`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Codec(pub(crate) Compression);

impl Default for Codec {
    /// WKB has [settings of its own](super::direct::wkb) at this level.
    fn default() -> Self {
        Self(Compression::ZSTD(
            ZstdLevel::try_new(2).expect("2 is a level of zstd"),
        ))
    }
}

impl FromStr for Codec {
    type Err = WriteError;

    fn from_str(text: &str) -> Result<Self, WriteError> {
        let lower = text.to_lowercase();
        let (name, level) = match lower.split_once(':') {
            Some((name, level)) => (name, Some(level.parse::<u8>().unwrap_or(u8::MAX))),
            None => (lower.as_str(), None),
        };
        let codec = match (name, level) {
            ("none", None) => Some(Compression::UNCOMPRESSED),
            ("snappy", None) => Some(Compression::SNAPPY),
            ("lz4", None) => Some(Compression::LZ4_RAW),
            ("zstd", None) => Some(Self::default().0),
            ("gzip", None) => Some(Compression::GZIP(GzipLevel::default())),
            ("brotli", None) => Some(Compression::BROTLI(BrotliLevel::default())),
            ("zstd", Some(level @ 1..)) => {
                ZstdLevel::try_new(level.into()).ok().map(Compression::ZSTD)
            }
            ("gzip", Some(level @ ..=9)) => {
                GzipLevel::try_new(level.into()).ok().map(Compression::GZIP)
            }
            ("brotli", Some(level)) => BrotliLevel::try_new(level.into())
                .ok()
                .map(Compression::BROTLI),
            _ => None,
        };
        codec.map(Self).ok_or_else(|| {
            WriteError::InvalidInput(format!(
                "there is no codec {text:?}; use zstd[:1-22], snappy, lz4, gzip[:0-9], brotli[:0-11] or none"
            ))
        })
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Compression::ZSTD(level) => write!(f, "zstd:{}", level.compression_level()),
            Compression::GZIP(level) => write!(f, "gzip:{}", level.compression_level()),
            Compression::BROTLI(level) => write!(f, "brotli:{}", level.compression_level()),
            Compression::SNAPPY => f.write_str("snappy"),
            Compression::UNCOMPRESSED => f.write_str("none"),
            _ => f.write_str("lz4"),
        }
    }
}
