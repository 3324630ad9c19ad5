//! The statistics of a file, merged from those of its row groups.

use std::cmp::Ordering;

use quadlake_rpc::v1::bound::Value;
use quadlake_rpc::v1::{Bound, BoundingBox, ColumnStats, GeometryStats, RowGroup};

/// Statistics that hold for all of these row groups together. Each must have the column.
pub(crate) fn merge_column(row_groups: &[RowGroup], column: usize) -> ColumnStats {
    let all = || row_groups.iter().map(|group| &group.columns[column]);
    // A row group of nulls has no bounds, and needs none. Any other without them spoils the file's.
    let with_values = || {
        let groups = all().zip(row_groups);
        groups.filter_map(|(stats, group)| (stats.null_count != Some(group.rows)).then_some(stats))
    };
    ColumnStats {
        null_count: all().try_fold(0, |sum: u64, stats| sum.checked_add(stats.null_count?)),
        uncompressed_bytes: total(all().map(|stats| stats.uncompressed_bytes)),
        min: extreme(with_values().map(|stats| &stats.min), Ordering::Less),
        max: extreme(with_values().map(|stats| &stats.max), Ordering::Greater),
        geometry: all()
            .map(|stats| stats.geometry)
            .reduce(merge_geometry)
            .flatten(),
    }
}

/// A sum that a client's absurd numbers cannot overflow.
pub(crate) fn total(numbers: impl Iterator<Item = u64>) -> u64 {
    numbers.fold(0, u64::saturating_add)
}

fn extreme<'a>(bounds: impl Iterator<Item = &'a Option<Bound>>, side: Ordering) -> Option<Bound> {
    let mut values = bounds.map(|bound| bound.as_ref()?.value.as_ref());
    let first = values.next()??;
    let value = values.try_fold(first, |best, value| {
        let value = value?;
        Some(if compare(value, best)? == side {
            value
        } else {
            best
        })
    })?;
    Some(Bound {
        value: Some(value.clone()),
    })
}

fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    let decimal = |bytes: &[u8]| bytes.try_into().ok().map(i128::from_le_bytes);
    Some(match (a, b) {
        (Value::Boolean(a), Value::Boolean(b)) => a.cmp(b),
        (Value::Signed(a), Value::Signed(b)) => a.cmp(b),
        (Value::Unsigned(a), Value::Unsigned(b)) => a.cmp(b),
        (Value::Float(a), Value::Float(b)) => a.total_cmp(b),
        (Value::Bytes(a), Value::Bytes(b)) => a.cmp(b),
        (Value::Decimal(a), Value::Decimal(b)) => decimal(a)?.cmp(&decimal(b)?),
        _ => return None,
    })
}

fn merge_geometry(a: Option<GeometryStats>, b: Option<GeometryStats>) -> Option<GeometryStats> {
    let (a, b) = (a?, b?);
    Some(GeometryStats {
        bbox: a.bbox.into_iter().chain(b.bbox).reduce(union),
        empty_count: a.empty_count.saturating_add(b.empty_count),
    })
}

/// Keeps a NaN, which means "cannot prune", where `f64::min` would drop it.
fn union(a: BoundingBox, b: BoundingBox) -> BoundingBox {
    let low = |a: f64, b: f64| if a < b || a.is_nan() { a } else { b };
    let high = |a: f64, b: f64| if a > b || a.is_nan() { a } else { b };
    BoundingBox {
        xmin: low(a.xmin, b.xmin),
        ymin: low(a.ymin, b.ymin),
        xmax: high(a.xmax, b.xmax),
        ymax: high(a.ymax, b.ymax),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merge(columns: impl IntoIterator<Item = ColumnStats>) -> ColumnStats {
        let group = |stats| RowGroup {
            rows: 10,
            bytes: 1,
            columns: vec![stats],
        };
        merge_column(&columns.into_iter().map(group).collect::<Vec<_>>(), 0)
    }

    fn single(value: Option<Value>, null_count: Option<u64>) -> ColumnStats {
        let bound = value.map(|value| Bound { value: Some(value) });
        ColumnStats {
            null_count,
            min: bound.clone(),
            max: bound,
            ..Default::default()
        }
    }

    #[test]
    fn each_kind_of_bound_has_its_own_order() {
        let decimal = |n: i128| Value::Decimal(n.to_le_bytes().to_vec().into());
        for (low, high) in [
            (Value::Boolean(false), Value::Boolean(true)),
            (Value::Signed(-1), Value::Signed(1)),
            (Value::Unsigned(1), Value::Unsigned(u64::MAX)),
            (Value::Float(-0.0), Value::Float(f64::INFINITY)),
            (Value::Bytes("z".into()), Value::Bytes("é".into())),
            (decimal(-1), decimal(256)),
        ] {
            let merged = merge([&high, &low, &high].map(|v| single(Some(v.clone()), Some(1))));
            assert_eq!(merged.min.unwrap().value, Some(low));
            assert_eq!(merged.max.unwrap().value, Some(high));
            assert_eq!(merged.null_count, Some(3));
        }
    }

    #[test]
    fn only_a_row_group_of_nulls_may_lack_bounds() {
        let known = single(Some(Value::Signed(5)), Some(0));
        assert_eq!(
            merge([single(None, Some(10)), known.clone()]).min,
            known.min
        );
        assert_eq!(merge([single(None, Some(9)), known.clone()]).min, None);
        let unknown = merge([known, single(None, None)]);
        assert_eq!((unknown.max, unknown.null_count), (None, None));
    }

    #[test]
    fn boxes_are_united() {
        let geometry = |corner: Option<f64>| ColumnStats {
            geometry: Some(GeometryStats {
                bbox: corner.map(|c| BoundingBox {
                    xmin: c,
                    ymin: -c,
                    xmax: c,
                    ymax: -c,
                }),
                empty_count: 2,
            }),
            ..Default::default()
        };
        let merged = merge([Some(1.0), None, Some(3.0)].map(geometry))
            .geometry
            .unwrap();
        let expected = BoundingBox {
            xmin: 1.0,
            ymin: -3.0,
            xmax: 3.0,
            ymax: -1.0,
        };
        assert_eq!((merged.bbox, merged.empty_count), (Some(expected), 6));

        let merged = merge([Some(1.0), Some(f64::NAN), Some(3.0)].map(geometry));
        assert!(merged.geometry.unwrap().bbox.unwrap().xmin.is_nan());
    }
}
