//! Checking and preparing the writes of a commit, before it takes the database's lock.

use std::collections::HashSet;

use arrow_schema::Fields;
use prost::Message;
use quadlake_rpc::v1::{self, CommitMode};
use quadlake_rpc::{decode_schema, is_in_place, validate_request_id, validate_table_name};

use crate::file_summary::{merge_column, total};
use crate::{Error, Result};

/// A [`v1::TableWrite`] that is sound in itself.
pub(crate) struct Write {
    /// Without its files.
    pub request: v1::TableWrite,
    /// Empty in the modes that bring no columns.
    pub fields: Fields,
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
    let names = writes
        .iter()
        .flat_map(|write| [&write.name, &write.renamed_from]);
    if let Some(name) = first_duplicate(names.filter(|name| !name.is_empty())) {
        return Err(invalid(name, "a commit may write to a table only once"));
    }
    writes.into_iter().map(prepare_write).collect()
}

fn prepare_write(mut write: v1::TableWrite) -> Result<Write> {
    use CommitMode::*;
    let files = std::mem::take(&mut write.files);
    let name = &write.name;
    validate_table_name(name)?;
    for receipt in &write.receipts {
        validate_request_id(&receipt.request_id)?;
    }
    let (adds, removes) = (!files.is_empty(), !write.removed_file_ids.is_empty());
    let fields = match write.mode() {
        Unspecified => return Err(invalid(name, "the write has no mode")),
        Create | Append | Replace if removes => {
            return Err(invalid(name, "its mode removes no file"));
        }
        Alter | Drop | Restore | Rename if adds || removes => {
            return Err(invalid(name, "its mode takes no files"));
        }
        Delete | Compact | Drop | Restore | Rename => Fields::empty(),
        Create | Append | Replace | Upsert | Update | Alter => columns(&write)?,
    };
    let files = (files.into_iter()).map(|file| prepare_file(name, fields.len(), file));
    Ok(Write {
        files: files.collect::<Result<_>>()?,
        request: write,
        fields,
    })
}

fn columns(write: &v1::TableWrite) -> Result<Fields> {
    let name = &write.name;
    let fields = decode_schema(&write.arrow_ipc_schema)?.fields;
    if fields.is_empty() {
        return Err(invalid(name, "a table needs at least one column"));
    }
    if let Some(column) = first_duplicate(fields.iter().map(|field| field.name())) {
        return Err(invalid(name, &format!("two columns are called {column:?}")));
    }
    if let Some(column) = &write.sort_by
        && fields.find(column).is_none()
    {
        return Err(invalid(
            name,
            &format!("there is no column {column:?} to sort by"),
        ));
    }
    Ok(fields)
}

fn prepare_file(table: &str, columns: usize, file: v1::NewFile) -> Result<PreparedFile> {
    let v1::NewFile {
        path,
        bytes,
        footer_length,
        row_groups,
        schema_id,
        mapping,
        run,
    } = file;
    let columns = match (schema_id, row_groups.first()) {
        (1.., Some(group)) => group.columns.len(),
        _ if columns == 0 => return Err(invalid(table, &format!("{path:?} names no schema"))),
        _ => columns,
    };
    if !is_in_folder(&path, table) && !is_in_place(&path) {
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
            id: 0,
            schema_id,
            mapping,
            run,
        },
        row_groups: v1::FileRowGroups { row_groups }.encode_to_vec(),
    })
}

fn is_in_folder(path: &str, folder: &str) -> bool {
    let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains(['\\', '\0']);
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
