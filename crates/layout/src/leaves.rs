//! Walks the leaves of Arrow and Parquet types, which come in the same order in both.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use parquet::basic::{ConvertedType, LogicalType};
use parquet::errors::Result;
use parquet::schema::types::{Type, TypePtr};

/// The field with each leaf changed.
pub fn map_arrow(field: &Field, change: &mut impl FnMut(Field) -> Field) -> Field {
    use DataType::*;
    let mut child = |child: &FieldRef| Arc::new(map_arrow(child, change));
    let data_type = match field.data_type() {
        List(item) => List(child(item)),
        LargeList(item) => LargeList(child(item)),
        ListView(item) => ListView(child(item)),
        LargeListView(item) => LargeListView(child(item)),
        FixedSizeList(item, size) => FixedSizeList(child(item), *size),
        Map(entries, is_sorted) => Map(child(entries), *is_sorted),
        Struct(members) => Struct(members.iter().map(child).collect()),
        _ => return change(field.clone()),
    };
    field.clone().with_data_type(data_type)
}

pub(crate) fn of_arrow(field: &Field) -> Vec<Field> {
    let mut leaves = Vec::new();
    map_arrow(field, &mut |leaf| {
        leaves.push(leaf.clone());
        leaf
    });
    leaves
}

/// What the bytes of a Parquet leaf mean.
pub(crate) type Annotation = (Option<LogicalType>, ConvertedType);

/// The type with another annotation on each leaf for which `change` gives one.
pub(crate) fn annotate(
    parquet: &TypePtr,
    change: &mut impl FnMut(&Type) -> Option<Annotation>,
) -> Result<TypePtr> {
    let info = parquet.get_basic_info();
    let id = info.has_id().then(|| info.id());
    let changed = match parquet.as_ref() {
        Type::PrimitiveType {
            physical_type,
            type_length,
            ..
        } => {
            let Some((logical, converted)) = change(parquet) else {
                return Ok(Arc::clone(parquet));
            };
            Type::primitive_type_builder(info.name(), *physical_type)
                .with_repetition(info.repetition())
                .with_length(*type_length)
                .with_id(id)
                .with_logical_type(logical)
                .with_converted_type(converted)
                .build()?
        }
        Type::GroupType { fields, .. } => Type::GroupType {
            basic_info: info.clone(),
            fields: (fields.iter().map(|field| annotate(field, change))).collect::<Result<_>>()?,
        },
    };
    Ok(Arc::new(changed))
}
