//! Checking and preparing the writes of a commit, before it takes the database's lock.

use std::collections::HashSet;

use arrow_schema::Fields;
use prost::Message;
use prost::bytes::Bytes;
use quadlake_rpc::{decode_schema, v1, validate_table_name};

use crate::file_summary::{merge_column, total};
use crate::{Error, Result};

/// A [`v1::TableWrite`] that is sound in itself.
pub(crate) struct Write {
    pub name: String,
    pub mode: v1::CommitMode,
    pub arrow_ipc: Bytes,
    pub fields: Fields,
    pub sort_by: Option<String>,
    pub files: Vec<PreparedFile>,
}

pub(crate) struct PreparedFile {
    /// Complete but for its ids.
    pub summary: v1::DataFile,
    /// An encoded [`v1::FileRowGroups`].
    pub row_groups: Vec<u8>,
}

pub(crate) fn prepare(writes: Vec<v1::TableWrite>) -> Result<Vec<Write>> {
    if writes.is_empty() {
        return Err(Error::InvalidRequest(
            "a commit needs at least one write".into(),
        ));
    }
    if let Some(name) = first_duplicate(writes.iter().map(|write| &write.name)) {
        return Err(invalid(name, "a commit may write to a table only once"));
    }
    writes.into_iter().map(prepare_write).collect()
}

fn prepare_write(write: v1::TableWrite) -> Result<Write> {
    let mode = write.mode();
    let name = write.name;
    validate_table_name(&name)?;
    if mode == v1::CommitMode::Unspecified {
        return Err(invalid(&name, "the write has no mode"));
    }
    let fields = decode_schema(&write.arrow_ipc_schema)?.fields;
    if fields.is_empty() {
        return Err(invalid(&name, "a table needs at least one column"));
    }
    if let Some(column) = first_duplicate(fields.iter().map(|field| field.name())) {
        return Err(invalid(
            &name,
            &format!("two columns are called {column:?}"),
        ));
    }
    if let Some(column) = &write.sort_by
        && fields.find(column).is_none()
    {
        return Err(invalid(
            &name,
            &format!("there is no column {column:?} to sort by"),
        ));
    }
    let files = write
        .files
        .into_iter()
        .map(|file| prepare_file(&name, fields.len(), file));
    Ok(Write {
        files: files.collect::<Result<_>>()?,
        name,
        mode,
        arrow_ipc: write.arrow_ipc_schema,
        fields,
        sort_by: write.sort_by,
    })
}

fn prepare_file(table: &str, columns: usize, file: v1::NewFile) -> Result<PreparedFile> {
    let v1::NewFile {
        path,
        bytes,
        footer_length,
        row_groups,
    } = file;
    if !is_in_folder(&path, table) {
        return Err(invalid(
            table,
            &format!("the file {path:?} is not in the table's folder"),
        ));
    }
    if row_groups
        .iter()
        .any(|group| group.columns.len() != columns)
    {
        let cause = format!("each row group of {path:?} needs statistics for {columns} columns");
        return Err(invalid(table, &cause));
    }
    Ok(PreparedFile {
        summary: v1::DataFile {
            path,
            bytes,
            footer_length,
            rows: total(row_groups.iter().map(|group| group.rows)),
            row_groups: row_groups.len() as u32,
            columns: (0..columns)
                .map(|column| merge_column(&row_groups, column))
                .collect(),
            ..Default::default()
        },
        row_groups: v1::FileRowGroups { row_groups }.encode_to_vec(),
    })
}

fn is_in_folder(path: &str, folder: &str) -> bool {
    let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains('\\');
    path.split_once('/')
        .is_some_and(|(first, rest)| first == folder && rest.split('/').all(is_plain))
}

fn first_duplicate<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = HashSet::new();
    names.find(|&name| !seen.insert(name))
}

fn invalid(table: &str, cause: &str) -> Error {
    Error::InvalidRequest(format!("cannot write to table {table:?}: {cause}"))
}
