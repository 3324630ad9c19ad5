//! The CRS of a raster, which only planning knows.

use arrow::datatypes::{Field, FieldRef};
use datafusion::common::{DFSchema, Result, ScalarValue, plan_datafusion_err};
use datafusion::logical_expr::{Expr, ExprSchemable, Union, lit};
use quadlake_geometry::crs::Crs;
use quadlake_raster::field::{is_raster, raster_crs};

use super::{OF_TILE, RASTER};
use crate::families::crs::in_planning;
use crate::framework::Parameter::{Integer, Srid, Text};
use crate::framework::{Declaration, Function, Outcome, Returns, Rows};

pub(super) static SRID: Function = Function {
    declaration: Declaration {
        name: "RS_SRID",
        returns: Returns::Integer,
        about: "The EPSG code of the CRS; 0 if the CRS is unknown or has no code.",
        example: ("RS_SRID(RS_Example())", "32631"),
        ..OF_TILE
    },
    kernel: in_planning,
};

pub(super) static CRS: Function = Function {
    declaration: Declaration {
        name: "RS_CRS",
        returns: Returns::Text,
        about: "The CRS as its code, or else as PROJJSON; NULL if it is unknown. `ST_Transform` \
                takes it for an `srid`.",
        example: ("RS_CRS(RS_Example())", "EPSG:32631"),
        ..OF_TILE
    },
    kernel: in_planning,
};

/// What planning turns those two into. The second argument is the result.
pub(crate) static KNOWN: [&Function; 2] = [
    &Function {
        declaration: Declaration {
            name: "known_raster_srid",
            parameters: &[RASTER, ("srid", Integer)],
            returns: Returns::Integer,
            ..OF_TILE
        },
        kernel: |rows| (crate::families::crs::KNOWN_SRID.kernel)(rows),
    },
    &Function {
        declaration: Declaration {
            name: "known_raster_crs",
            parameters: &[RASTER, ("crs", Text)],
            returns: Returns::Text,
            ..OF_TILE
        },
        kernel: |rows| {
            rows.map_texts(|row, out| {
                out.push_str(rows.text(1)(row));
                Ok(true)
            })
        },
    },
];

/// Marks tiles whose field has lost its metadata.
pub(crate) static LABEL: Function = Function {
    declaration: Declaration {
        name: "as_raster",
        parameters: &[RASTER, ("srid", Srid)],
        returns: Returns::Raster,
        ..OF_TILE
    },
    kernel: Rows::unchanged,
};

fn code(crs: Option<&Crs>) -> Expr {
    lit(i64::from(crs.and_then(Crs::epsg).unwrap_or(0)))
}

fn text(crs: Option<&Crs>) -> Expr {
    let text = |crs: &Crs| {
        crs.epsg()
            .map_or_else(|| crs.to_projjson().to_string(), |_| crs.to_string())
    };
    lit(ScalarValue::Utf8View(crs.map(text)))
}

/// The call that has the CRS among its arguments, if `function` asks for it.
pub(crate) fn with_crs(
    function: &Function,
    arguments: &[Expr],
    fields: &[FieldRef],
) -> Result<Option<Expr>> {
    let Some(index) = [&SRID, &CRS].iter().position(|own| *own == function) else {
        return Ok(None);
    };
    let crs = raster_crs(&fields[0]).map_err(|error| function.declaration.planning_error(error))?;
    let answer = [code, text][index](crs.as_ref());
    Ok(Some(KNOWN[index].call(vec![arguments[0].clone(), answer])))
}

/// The CRS that the rasters among some fields share, if any is a raster.
fn common_crs<'a>(fields: impl Iterator<Item = &'a Field>) -> Outcome<Option<Option<Crs>>> {
    let mut common = None;
    for field in fields.filter(|field| is_raster(field)) {
        common = Some(Crs::unify(
            common.flatten().as_ref(),
            raster_crs(field)?.as_ref(),
        )?);
    }
    Ok(common)
}

/// A `CASE` or a `COALESCE` with the CRS of its choices, if those are rasters.
pub(crate) fn labelled(expr: &Expr, schema: &DFSchema) -> Result<Option<Expr>> {
    let choices: Vec<&Expr> = match expr {
        Expr::Case(case) => {
            let results = case.when_then_expr.iter().map(|(_, then)| then);
            results.chain(&case.else_expr).map(AsRef::as_ref).collect()
        }
        Expr::ScalarFunction(call) if matches!(call.name(), "coalesce" | "nvl") => {
            call.args.iter().collect()
        }
        _ => return Ok(None),
    };
    let fields: Vec<_> = choices
        .iter()
        .filter_map(|choice| choice.to_field(schema).ok())
        .collect();
    let common = common_crs(fields.iter().map(|(_, field)| &**field));
    let common =
        common.map_err(|error| plan_datafusion_err!("among rasters to choose from, {error}"))?;
    Ok(common.map(|crs| {
        let srid = if crs.is_some() {
            text(crs.as_ref())
        } else {
            code(None)
        };
        LABEL.call(vec![expr.clone(), srid])
    }))
}

pub(crate) fn check_union(union: &Union) -> Result<()> {
    for (column, field) in union.schema.fields().iter().enumerate() {
        let fields = union
            .inputs
            .iter()
            .map(|input| &**input.schema().field(column));
        let name = field.name();
        common_crs(fields)
            .map_err(|error| plan_datafusion_err!("in column `{name}` of a UNION, {error}"))?;
    }
    Ok(())
}
