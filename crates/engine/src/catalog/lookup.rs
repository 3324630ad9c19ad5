//! Rules row groups out by the bloom filters of a table's key.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::Field;
use datafusion::common::Result;
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{Expr, Operator};
use futures::{StreamExt, TryStreamExt, stream};
use quadlake_layout::KeySet;
use quadlake_layout::read::Reader;

use super::{StoredRowGroup, external};

const FILES_AT_ONCE: usize = 32;

type Groups = Vec<Arc<StoredRowGroup>>;

/// The few values that a scan's filters allow a table's key.
pub(super) struct Lookup {
    key: Field,
    values: KeySet,
}

impl Lookup {
    pub fn of(key: &Field, filters: &[Expr]) -> Option<Self> {
        let allowed = |filter| {
            let mut values = Vec::new();
            for term in split_binary(filter, Operator::Or) {
                values.extend(equal_to(term, key)?);
            }
            KeySet::new(&values).ok()
        };
        let values = filters.iter().find_map(allowed)?;
        let key = key.clone();
        Some(Self { key, values })
    }

    pub async fn prune(&self, reader: &Reader, groups: Groups) -> Result<Groups> {
        let files = groups.chunk_by(|a, b| Arc::ptr_eq(&a.file, &b.file));
        let files: Vec<_> = files
            .map(|groups| self.prune_file(reader, groups))
            .collect();
        stream::iter(files)
            .buffered(FILES_AT_ONCE)
            .try_concat()
            .await
    }

    async fn prune_file(&self, reader: &Reader, groups: &[Arc<StoredRowGroup>]) -> Result<Groups> {
        let mut groups = groups.to_vec();
        let column = match &groups[0].mapping {
            Some(mapping) => mapping.stored(&self.key),
            None => Some(self.key.clone()),
        };
        if let Some(column) = column {
            let all = groups.iter().map(|group| group.index).collect();
            let kept = reader.groups_with_keys(&groups[0].file, &column, &self.values, all);
            let kept = kept.await.map_err(external)?;
            groups.retain(|group| kept.contains(&group.index));
        }
        Ok(groups)
    }
}

/// The constants in `key = constant` or `key IN (constants)`.
fn equal_to(term: &Expr, key: &Field) -> Option<Vec<ArrayRef>> {
    let is_key = |expr: &Expr| expr.try_as_col().is_some_and(|c| c.name() == key.name());
    let constant = |expr: &Expr| {
        let value = expr
            .as_literal()
            .filter(|v| v.data_type() == *key.data_type())?;
        value.to_array().ok()
    };
    match term {
        Expr::BinaryExpr(binary) if binary.op == Operator::Eq => {
            let sides = [(&binary.left, &binary.right), (&binary.right, &binary.left)];
            let (_, other) = sides.into_iter().find(|(side, _)| is_key(side))?;
            Some(vec![constant(other)?])
        }
        Expr::InList(list) if !list.negated && is_key(&list.expr) => {
            list.list.iter().map(constant).collect()
        }
        _ => None,
    }
}
