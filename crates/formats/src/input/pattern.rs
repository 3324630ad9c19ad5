//! Which files under a folder a source takes, the same on disk and in object stores.

use glob::{MatchOptions, Pattern};

use super::format::{Format, extension, is_osm_name};
use crate::{Error, Result};

const SHELL: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// The part of a source from its first wildcard on.
pub(super) struct Glob {
    whole: Pattern,
    /// The parts before the first `**`.
    leading: Vec<Pattern>,
    is_recursive: bool,
}

impl Glob {
    /// Splits a source with a wildcard into the folder to search and the pattern to search it for.
    pub fn split(source: &str) -> Result<Option<(&str, Self)>> {
        let Some(wildcard) = source.find(['*', '?', '[']) else {
            return Ok(None);
        };
        let (folder, glob) = source.split_at(source[..wildcard].rfind('/').map_or(0, |at| at + 1));
        let glob = glob.trim_end_matches('/');
        let parse = |text| Pattern::new(text).map_err(|error| Error::invalid(error).at(source));
        let leading = glob.split('/').take_while(|&part| part != "**");
        let glob = Self {
            whole: parse(glob)?,
            leading: leading.map(parse).collect::<Result<_>>()?,
            is_recursive: glob.contains("**"),
        };
        Ok(Some((folder, glob)))
    }

    fn matches(&self, relative: &str) -> bool {
        self.whole.matches_with(relative, SHELL)
    }

    /// Whether this is a match, or may hold one or lie in one.
    pub fn may_reach(&self, relative: &str) -> bool {
        let mut parts = self.leading.iter().zip(relative.split('/'));
        parts.all(|(pattern, part)| pattern.matches_with(part, SHELL))
    }
}

/// Names such as `.part.crc` and `_SUCCESS` are their writers' bookkeeping.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

/// Of the files under a folder, given by their relative paths, those to read, in name order.
///
/// A glob takes the files that it matches, and a folder its data files. Those of formats that are
/// also used for notes and metadata count as data only where there is no other.
pub(super) fn select<T>(mut files: Vec<(String, T)>, glob: Option<&Glob>) -> Vec<T> {
    let rank = |relative: &str| {
        if let Some(glob) = glob {
            if glob.matches(relative) {
                return Some(0);
            }
            let mut folders = relative.match_indices('/').map(|(at, _)| &relative[..at]);
            if glob.is_recursive || !folders.any(|folder| glob.matches(folder)) {
                return None;
            }
        }
        match extension(relative).as_str() {
            "csv" | "tsv" | "psv" => Some(1),
            "zip" => Some(2),
            _ if is_osm_name(relative) => Some(3),
            "json" => Some(4),
            "" => Some(5),
            "dbf" | "txt" => Some(6),
            other => Format::of_extension(other).map(|_| 0),
        }
    };
    files.retain(|(relative, _)| !relative.split('/').any(is_hidden));
    let best = files.iter().filter_map(|(name, _)| rank(name)).min();
    files.retain(|(name, _)| best.is_some() && rank(name) == best);
    files.sort_by(|a, b| a.0.cmp(&b.0));
    files.into_iter().map(|(_, file)| file).collect()
}
