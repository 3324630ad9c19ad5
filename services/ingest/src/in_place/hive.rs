//! The columns that folder names such as `year=2024` stand for.

use std::collections::BTreeMap;

use arrow::array::{Array, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The keys and values in the folders of a path. A later folder beats an earlier one.
pub(super) fn keys(path: &str) -> Vec<(String, Option<String>)> {
    let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders);
    let pairs = folders
        .split('/')
        .filter_map(|folder| folder.split_once('='));
    let pairs = pairs.filter(|(key, _)| !key.is_empty());
    (pairs.map(|(key, value)| (unescape(key), (value != NULL).then(|| unescape(value))))).collect()
}

fn unescape(text: &str) -> String {
    // Hive writes percent escapes, but means a `+` or a `&` as it is.
    let protected = format!("={}", text.replace('+', "%2B").replace('&', "%26"));
    let mut pairs = url::form_urlencoded::parse(protected.as_bytes());
    pairs.next().unwrap_or_default().1.into()
}

/// Whether each text is a value of the type, and spelled as that prints.
pub(super) fn all_are(values: &StringArray, data_type: &DataType) -> bool {
    let printed = cast(values, data_type).and_then(|parsed| cast(&parsed, &DataType::Utf8));
    printed.is_ok_and(|printed| printed.to_data() == values.to_data())
}

/// A column for each key that the files do not have themselves. It has the table's type if the values
/// fit that, and else is an integer, a date or text.
pub(super) fn columns<'a>(
    paths: impl Iterator<Item = &'a str>,
    stored: &Schema,
    table: Option<&Schema>,
) -> Vec<Field> {
    let mut values: BTreeMap<String, (usize, Vec<Option<String>>)> = BTreeMap::new();
    for (depth, (key, value)) in paths.flat_map(|path| keys(path).into_iter().enumerate()) {
        values
            .entry(key)
            .or_insert((depth, Vec::new()))
            .1
            .push(value);
    }
    values.retain(|key, _| stored.fields().find(key).is_none());
    let mut values = Vec::from_iter(values);
    values.sort_by_key(|(_, (depth, _))| *depth);
    let column = |(key, (_, values)): (String, (usize, Vec<_>))| {
        let values = StringArray::from(values);
        let kept = table.and_then(|table| table.field_with_name(&key).ok());
        let kept = kept.map(|field| field.data_type().clone());
        let mut types = kept.into_iter().chain([DataType::Int64, DataType::Date32]);
        let data_type = types.find(|data_type| all_are(&values, data_type));
        Field::new(key, data_type.unwrap_or(DataType::Utf8), true)
    };
    values.into_iter().map(column).collect()
}
