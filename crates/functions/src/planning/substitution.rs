//! Calls that depend on their arguments' CRS or edges, which a kernel never sees.

use arrow::datatypes::FieldRef;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, lit};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::{Edges, GeometryType};

use super::arguments::make_geometry;
use crate::algorithm::projection::{check_degrees, transform_between};
use crate::families::crs::{KNOWN_SRID, REPROJECT, SRID, TRANSFORM, TRANSFORM_APPROX};
use crate::families::globe::{GEOGRAPHY, GEOMETRY};
use crate::families::{extended, geography};
use crate::framework::{Declaration, Function, Outcome, Parameter, common_type, crs_named_by};

/// The second function does the work of the first, given the SRID as its second argument.
static WITH_SRID: [[&Function; 2]; 4] = [
    [&SRID, &KNOWN_SRID],
    [&extended::AS_EWKT, &extended::KNOWN_EWKT],
    [&extended::AS_EWKB, &extended::KNOWN_EWKB],
    [&extended::AS_HEX, &extended::KNOWN_HEX],
];

/// The functions that stand in for others.
pub(crate) fn substitutes() -> impl Iterator<Item = &'static Function> {
    let with_srid = WITH_SRID.iter().map(|[_, known]| *known);
    with_srid.chain(geography::VARIANTS.iter().map(|(_, variant)| *variant))
}

/// What a function becomes for geography, if it takes it.
pub(crate) fn on_globe(declaration: &Declaration) -> Option<&'static Function> {
    let found = geography::VARIANTS
        .iter()
        .find(|(name, _)| *name == declaration.name);
    found.map(|(_, variant)| *variant)
}

/// As in PostGIS, a geography or a `use_spheroid` among the arguments makes them all geographies.
pub(super) fn for_geography(
    function: &'static Function,
    arguments: &mut [Expr],
    schema: &DFSchema,
) -> Result<Option<Expr>> {
    let declaration = &function.declaration;
    let type_of = |expr: &Expr| GeometryType::from_field(&expr.to_field(schema).ok()?.1).ok()?;
    let is_geography = |expr: &Expr| type_of(expr).is_some_and(|ty| ty.edges != Edges::Planar);
    if let [a, b, k, flag @ ..] = arguments
        && declaration.name == "ST_KNN"
    {
        // The engine's join knows the globe by the flag alone.
        if is_geography(a) || is_geography(b) {
            let [a, b] = [&*a, &*b].map(|side| GEOMETRY.call(vec![side.clone()]));
            return Ok(Some(function.call(vec![a, b, k.clone(), lit(true)])));
        }
        for side in [a, b].into_iter().filter(|_| *flag == [lit(true)]) {
            let crs = type_of(side).and_then(|ty| ty.crs);
            check_degrees(crs.as_ref()).map_err(|error| declaration.planning_error(error))?;
        }
    }
    let Some(variant) = on_globe(declaration) else {
        return Ok(None);
    };
    let mut given = declaration.parameters.iter().take(arguments.len());
    if !given.any(|(name, _)| *name == "use_spheroid") && !arguments.iter().any(is_geography) {
        return Ok(None);
    }
    for (argument, kind) in arguments.iter_mut().zip(declaration.kinds()) {
        if kind == Parameter::Geometry && !is_geography(argument) {
            make_geometry(argument, schema)?;
            *argument = GEOGRAPHY.call(vec![std::mem::take(argument)]);
        }
    }
    Ok(Some(variant.call(arguments.to_vec())))
}

/// The call that has the CRS among its arguments, if `function` needs to know it.
pub(super) fn with_crs(
    function: &Function,
    arguments: &[Expr],
    fields: &[FieldRef],
) -> Result<Option<Expr>> {
    let known = WITH_SRID.iter().find(|pair| pair[0] == function);
    if known.is_none() && *function != TRANSFORM && *function != TRANSFORM_APPROX {
        return Ok(None);
    }
    for argument in arguments {
        if argument.exists(|part| Ok(matches!(part, Expr::Placeholder(_))))? {
            return Ok(None);
        }
    }
    let call = common_type(fields.iter().map(AsRef::as_ref)).and_then(|geometry| {
        let crs = geometry.and_then(|geometry| geometry.crs);
        let Some([_, known]) = known else {
            return reprojection(function, arguments, crs);
        };
        let mut arguments = arguments.to_vec();
        let code = crs.and_then(|crs| crs.epsg()).unwrap_or(0);
        arguments.insert(1, lit(i64::from(code)));
        Ok(known.call(arguments))
    });
    call.map(Some)
        .map_err(|error| function.declaration.planning_error(error))
}

fn reprojection(function: &Function, arguments: &[Expr], own: Option<Crs>) -> Outcome<Expr> {
    let named = |argument: &Expr| -> Outcome<Option<Crs>> {
        crs_named_by(argument.as_literal().ok_or("the SRID must be a constant")?)
    };
    let (from, to, accuracy) = match arguments {
        [_, to, accuracy] if *function == TRANSFORM_APPROX => (own, to, accuracy.clone()),
        [_, from, to] => (
            Crs::unify(own.as_ref(), named(from)?.as_ref())?,
            to,
            lit(0.0),
        ),
        _ => (own, &arguments[1], lit(0.0)),
    };
    let from = from.ok_or("the CRS of the geometry is unknown; declare it with ST_SetSRID")?;
    let to = named(to)?.ok_or("the CRS to transform to is unknown")?;
    let [from, to] = [from, to].map(|crs| match crs.epsg() {
        Some(_) => crs.to_string(),
        None => crs.to_projjson().to_string(),
    });
    transform_between(&from, &to)?;
    let [from, to] = [from, to].map(|text| lit(ScalarValue::Utf8View(Some(text))));
    Ok(REPROJECT.call(vec![arguments[0].clone(), from, to, accuracy]))
}
