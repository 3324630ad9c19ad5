//! The aggregates over the pixels in zones, as DataFusion's user-defined functions.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature, Volatility,
};
use quadlake_raster::{Histogram, Statistics};

use super::accumulator::Tallies;
use super::tallies::Tally;
use super::{BAND, RASTER};
use crate::framework::Parameter::{Geometry, Text};
use crate::framework::{Declaration, Returns};

const ZONAL: Declaration = Declaration {
    parameters: &[RASTER, ("zone", Geometry), BAND, ("rule", Text)],
    optional: 3,
    ..Declaration::PLANAR
};

pub(crate) static ALL: [&ZonalAggregate; 2] = [
    &ZonalAggregate::of::<Statistics>(Declaration {
        name: "RS_SummaryStatsAgg",
        aliases: &["RS_SummaryStats_Agg"],
        returns: Returns::Other(
            "struct of count, sum, mean, min, max and stddev",
            Statistics::data_type,
        ),
        about: "Statistics of the pixels with data that the polygons of `zone` cover, or of all. \
                Each counts by the share of it that is covered, or with the `rule` `'centre'` \
                wholly if its centre is. `stddev` is that of a population.",
        example: (
            "RS_SummaryStatsAgg(RS_Example(), ST_MakeEnvelope(5, 10, 25, 20))['mean']",
            "1.25",
        ),
        ..ZONAL
    }),
    &ZonalAggregate::of::<Histogram>(Declaration {
        name: "RS_HistogramAgg",
        aliases: &["RS_Histogram_Agg"],
        returns: Returns::Other(
            "list of struct of value, count and area",
            Histogram::data_type,
        ),
        about: "Each value of the pixels that `RS_SummaryStatsAgg` counts, in order, with their \
                count and their [area in square metres](rasters.md#areas).",
        example: (
            "RS_HistogramAgg(RS_Example(), ST_MakeEnvelope(5, 10, 25, 20))",
            "[{value: 1.0, count: 1.5, area: 150.0}, {value: 2.0, count: 0.5, area: 50.0}]",
        ),
        ..ZONAL
    }),
];

#[derive(Debug)]
pub(crate) struct ZonalAggregate {
    pub declaration: Declaration,
    one: fn(&'static Declaration) -> Box<dyn Accumulator>,
    many: fn(&'static Declaration) -> Box<dyn GroupsAccumulator>,
}

impl ZonalAggregate {
    const fn of<T: Tally>(declaration: Declaration) -> Self {
        Self {
            declaration,
            one: |declaration| Box::new(Tallies::<T>::new(declaration, 1)),
            many: |declaration| Box::new(Tallies::<T>::new(declaration, 0)),
        }
    }

    pub fn udaf(&'static self) -> Arc<AggregateUDF> {
        let Declaration { name, aliases, .. } = &self.declaration;
        let names = [name]
            .into_iter()
            .chain(*aliases)
            .map(|name| name.to_lowercase());
        Arc::new(AggregateUDF::new_from_impl(Udaf {
            aggregate: self,
            names: names.collect(),
            signature: Signature::user_defined(Volatility::Immutable),
        }))
    }

    /// The declaration of a DataFusion aggregate, if it is one of these.
    pub fn declaration_of(udaf: &AggregateUDF) -> Option<&'static Declaration> {
        Some(&udaf.inner().downcast_ref::<Udaf>()?.aggregate.declaration)
    }
}

#[derive(Debug)]
struct Udaf {
    aggregate: &'static ZonalAggregate,
    names: Vec<String>,
    signature: Signature,
}

impl PartialEq for Udaf {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

impl Eq for Udaf {}

impl Hash for Udaf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.names.hash(state);
    }
}

impl AggregateUDFImpl for Udaf {
    fn name(&self) -> &str {
        &self.names[0]
    }

    fn aliases(&self) -> &[String] {
        &self.names[1..]
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        let declaration = &self.aggregate.declaration;
        let count = declaration.coerce(given)?.len();
        Ok(declaration
            .kinds()
            .take(count)
            .map(|kind| kind.data_type())
            .collect())
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        Ok(self.aggregate.declaration.returns.data_type(given.len()))
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let name = format_state_name(args.name, "tally");
        Ok(vec![Arc::new(Field::new(name, DataType::BinaryView, true))])
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let ZonalAggregate {
            declaration, one, ..
        } = self.aggregate;
        match args.is_distinct {
            true => Err(declaration.planning_error("it does not take DISTINCT")),
            false => Ok(one(declaration)),
        }
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        !args.is_distinct
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok((self.aggregate.many)(&self.aggregate.declaration))
    }
}
