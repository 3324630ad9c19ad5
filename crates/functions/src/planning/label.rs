//! Putting a geometry type on an expression whose field has lost it.

use arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, lit};
use quadlake_geometry::field::GeometryType;

use crate::framework::Parameter::{Binary, Text};
use crate::framework::{Declaration, Function, Outcome, Returns, Rows};

const METADATA_KEY: &str = "ARROW:extension:metadata";

/// A function, because the physical plan keeps the metadata of no alias.
pub(super) static LABEL: Function = Function {
    declaration: Declaration {
        name: "as_geometry",
        parameters: &[("wkb", Binary), ("metadata", Text)],
        returns: Returns::GeometryOf(labelled_type),
        ..Declaration::DEFAULT
    },
    kernel: Rows::unchanged,
};

pub(super) fn label(expr: Expr, geometry: &GeometryType) -> Expr {
    let metadata = geometry.metadata().remove(METADATA_KEY);
    LABEL.call(vec![expr, lit(ScalarValue::Utf8View(metadata))])
}

fn labelled_type(constants: &[Option<&ScalarValue>]) -> Outcome<GeometryType> {
    let text = constants[1].and_then(|constant| constant.try_as_str().flatten());
    let text = text.ok_or("the metadata must be a constant")?;
    let mut metadata = GeometryType::default().metadata();
    metadata.insert(METADATA_KEY.into(), text.into());
    let field = Field::new("", DataType::BinaryView, true).with_metadata(metadata);
    Ok(GeometryType::from_field(&field)?.unwrap_or_default())
}
