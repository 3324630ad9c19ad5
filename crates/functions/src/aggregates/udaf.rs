//! Aggregates as DataFusion's user-defined functions.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::Result;
use datafusion::functions_aggregate::array_agg::array_agg_udaf;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::format_state_name;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature, Volatility,
};

use super::Aggregate;
use super::accumulator::{Flat, Listed};

impl Aggregate {
    pub fn udaf(&'static self) -> Arc<AggregateUDF> {
        let aliases = self.declaration.aliases.iter();
        Arc::new(AggregateUDF::new_from_impl(Udaf {
            aggregate: self,
            name: self.declaration.name.to_lowercase(),
            aliases: aliases.map(|alias| alias.to_lowercase()).collect(),
            signature: Signature::user_defined(Volatility::Immutable),
        }))
    }

    /// The spatial aggregate behind a DataFusion aggregate, if there is one.
    pub fn of(udaf: &AggregateUDF) -> Option<&'static Self> {
        udaf.inner().downcast_ref::<Udaf>().map(|f| f.aggregate)
    }
}

impl PartialEq for Aggregate {
    fn eq(&self, other: &Self) -> bool {
        self.declaration.name == other.declaration.name
    }
}

impl Eq for Aggregate {}

impl Hash for Aggregate {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.declaration.name.hash(state);
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Udaf {
    aggregate: &'static Aggregate,
    name: String,
    aliases: Vec<String>,
    signature: Signature,
}

impl AggregateUDFImpl for Udaf {
    fn name(&self) -> &str {
        &self.name
    }

    fn aliases(&self) -> &[String] {
        &self.aliases
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        self.aggregate.declaration.coerce(given)?;
        Ok(vec![DataType::BinaryView])
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::BinaryView)
    }

    fn return_field(&self, fields: &[FieldRef]) -> Result<FieldRef> {
        self.aggregate.declaration.return_field(fields, &[])
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        if args.is_distinct || !args.ordering_fields.is_empty() {
            return array_agg_udaf().state_fields(args);
        }
        let name = format_state_name(args.name, "partial");
        Ok(vec![Arc::new(Field::new(name, DataType::BinaryView, true))])
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let aggregate = self.aggregate;
        if self.groups_accumulator_supported(args.clone()) {
            return Ok(Box::new(Flat::new(aggregate)));
        }
        let list = array_agg_udaf().accumulator(args)?;
        Ok(Box::new(Listed { aggregate, list }))
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        !args.is_distinct && args.order_bys.is_empty()
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Flat::new(self.aggregate)))
    }
}
