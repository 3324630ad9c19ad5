//! Comparing schemas, and giving columns their ids.

use arrow_schema::Fields;

/// The first way in which `written` departs from a table's columns, if any.
pub(crate) fn difference(table: &Fields, written: &Fields) -> Option<String> {
    let first_mismatch = table.iter().zip(written).find(|(a, b)| a != b);
    match first_mismatch {
        Some((a, b)) if a.name() != b.name() => {
            Some(format!("it has {:?} in place of {:?}", a.name(), b.name()))
        }
        Some((a, _)) => Some(format!("its column {:?} has another type", a.name())),
        None if table.len() != written.len() => Some(format!(
            "it has {} columns, not {}",
            table.len(),
            written.len()
        )),
        None => None,
    }
}

/// The ids of the `new` columns. One that keeps its name and type keeps its id, and the others
/// draw from `last_id`.
pub(crate) fn column_ids(
    old: &Fields,
    old_ids: &[u32],
    new: &Fields,
    last_id: &mut u32,
) -> Vec<u32> {
    new.iter()
        .map(|field| {
            let kept = old.iter().zip(old_ids).find(|(old, _)| {
                old.name() == field.name()
                    && old.data_type() == field.data_type()
                    && old.metadata() == field.metadata()
            });
            match kept {
                Some((_, &id)) => id,
                None => {
                    *last_id += 1;
                    *last_id
                }
            }
        })
        .collect()
}
