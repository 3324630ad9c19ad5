//! What the optimizer knows of one query.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::common::alias::AliasGenerator;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::optimizer::{OptimizerConfig, OptimizerContext};

/// The query's own `now()`, and the session's functions, in which `DISTINCT ON` finds its aggregate.
pub(crate) struct Optimizing<'a> {
    query: OptimizerContext,
    session: &'a SessionState,
}

impl<'a> Optimizing<'a> {
    pub fn new(session: &'a SessionState) -> Self {
        let options = Arc::clone(session.config_options());
        let query = OptimizerContext::new_with_config_options(options);
        Self { query, session }
    }
}

impl OptimizerConfig for Optimizing<'_> {
    fn query_execution_start_time(&self) -> Option<DateTime<Utc>> {
        self.query.query_execution_start_time()
    }

    fn alias_generator(&self) -> &Arc<AliasGenerator> {
        self.query.alias_generator()
    }

    fn options(&self) -> Arc<ConfigOptions> {
        self.query.options()
    }

    fn function_registry(&self) -> Option<&dyn FunctionRegistry> {
        Some(self.session)
    }
}
