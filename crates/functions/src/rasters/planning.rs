//! The CRS of a raster, which only planning knows.

use arrow::datatypes::{Field, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Expr, lit};
use quadlake_geometry::crs::Crs;
use quadlake_raster::field::{is_raster, raster_crs};

use super::{OF_TILE, RASTER};
use crate::families::crs::in_planning;
use crate::framework::Parameter::{Binary, Integer, Srid, Text};
use crate::framework::{Declaration, Function, Returns, Rows};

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
        parameters: &[("tile", Binary), ("srid", Srid)],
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

/// Marks an expression as tiles in a CRS.
pub(crate) fn label(expr: Expr, crs: Option<&Crs>) -> Expr {
    LABEL.call(vec![
        expr,
        crs.map_or_else(|| code(None), |crs| text(Some(crs))),
    ])
}

/// Refuses what is not known to be a raster, since its CRS would be taken for that of any zone.
pub(crate) fn check_is_raster(
    argument: &Expr,
    field: &Field,
    declaration: &Declaration,
) -> Result<()> {
    let is_value = matches!(argument, Expr::Literal(..) | Expr::Placeholder(_));
    if is_value || is_raster(field) || !field.data_type().is_binary() {
        return Ok(());
    }
    Err(declaration.planning_error(format!(
        "{} is not a raster tile, or has lost its CRS in a cast, a list or a struct",
        field.name()
    )))
}
