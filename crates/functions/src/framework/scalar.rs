//! Scalar functions as DataFusion's user-defined functions.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListArray};
use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use quadlake_geometry::field::{Edges, GeometryType};

use super::sharing::Pace;
use super::{Declaration, Outcome, Rows};
use crate::aggregates;

/// A scalar function. It gives NULL where any argument is NULL.
#[derive(Debug)]
pub(crate) struct Function {
    pub declaration: Declaration,
    pub kernel: fn(&Rows) -> Outcome<ArrayRef>,
}

impl Function {
    pub fn udf(&'static self) -> Arc<ScalarUDF> {
        let aliases = self.declaration.aliases.iter();
        // DataFusion would find no aggregate behind a scalar function of the same name.
        let is_shared =
            (aggregates::ALL.iter()).any(|other| other.declaration.name == self.declaration.name);
        let suffix = if is_shared { "_of" } else { "" };
        Arc::new(ScalarUDF::new_from_impl(Udf {
            function: self,
            name: self.declaration.name.to_lowercase() + suffix,
            aliases: aliases.map(|alias| alias.to_lowercase()).collect(),
            signature: Signature::user_defined(Volatility::Immutable),
            pace: Pace::default(),
        }))
    }

    pub fn call(&'static self, arguments: Vec<Expr>) -> Expr {
        Expr::ScalarFunction(ScalarFunction::new_udf(self.udf(), arguments))
    }

    /// The spatial function behind a DataFusion function, if there is one.
    pub fn of(udf: &ScalarUDF) -> Option<&'static Self> {
        udf.inner().downcast_ref::<Udf>().map(|udf| udf.function)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.declaration.name == other.declaration.name
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.declaration.name.hash(state);
    }
}

#[derive(Debug)]
struct Udf {
    function: &'static Function,
    name: String,
    aliases: Vec<String>,
    signature: Signature,
    pace: Pace,
}

impl PartialEq for Udf {
    fn eq(&self, other: &Self) -> bool {
        self.function == other.function
    }
}

impl Eq for Udf {}

impl Hash for Udf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.function.hash(state);
    }
}

impl ScalarUDFImpl for Udf {
    fn name(&self) -> &str {
        &self.name
    }

    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        let names = arguments.iter().map(|expr| match expr {
            // DataFusion leaves casts out of names, but this one changes the result.
            Expr::Cast(cast) if let Ok(Some(target)) = GeometryType::from_field(&cast.field) => {
                let target = if target.edges == Edges::Planar {
                    "geometry"
                } else {
                    "geography"
                };
                format!("{}::{target}", expr.schema_name())
            }
            _ => expr.schema_name().to_string(),
        });
        let name = self.function.declaration.name.to_lowercase();
        Ok(format!("{name}({})", names.collect::<Vec<_>>().join(",")))
    }

    fn aliases(&self) -> &[String] {
        &self.aliases
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        self.function.declaration.coerce(given)
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        Ok(self.function.declaration.returns.data_type(given.len()))
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let declaration = &self.function.declaration;
        declaration.return_field(args.arg_fields, args.scalar_arguments)
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let Function {
            declaration,
            kernel,
        } = self.function;
        let Some(rows) = Rows::new(&args.args, declaration)? else {
            return ScalarValue::try_new_null(args.return_type()).map(ColumnarValue::Scalar);
        };
        let mut result =
            (self.pace.run(*kernel, &rows)).map_err(|error| declaration.execution_error(error))?;
        if let DataType::List(item) = args.return_type() {
            // The CRS is part of a list's type.
            let (_, offsets, items, nulls) = result.as_list::<i32>().clone().into_parts();
            result = Arc::new(ListArray::try_new(Arc::clone(item), offsets, items, nulls)?);
        }
        let is_constant = |value| matches!(value, &ColumnarValue::Scalar(_));
        if !args.args.iter().all(is_constant) {
            return Ok(ColumnarValue::Array(result));
        }
        Ok(ColumnarValue::Scalar(match result.as_list_opt::<i32>() {
            // The general way drops the metadata of the items.
            Some(list) => ScalarValue::List(Arc::new(list.clone())),
            None => ScalarValue::try_from_array(&result, 0)?,
        }))
    }
}
