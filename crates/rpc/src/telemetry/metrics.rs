//! The process's metrics. No label names a table or a caller, or grows without bound.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, text};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tonic::Code;

type Labels<const N: usize> = [(&'static str, String); N];
type Durations = Family<Labels<1>, Histogram>;
type Reading = Box<dyn Fn() -> f64 + Send>;

static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);
static GAUGES: Mutex<BTreeMap<&str, (&str, Reading)>> = Mutex::new(BTreeMap::new());

struct Metrics {
    registry: Registry,
    calls: Family<Labels<2>, Counter>,
    call_seconds: Durations,
    open_calls: Gauge,
    catalog_retries: Counter,
    store_requests: Family<Labels<2>, Counter>,
    store_seconds: Durations,
}

impl Metrics {
    fn new() -> Self {
        fn add<M: prometheus_client::registry::Metric + Clone>(
            registry: &mut Registry,
            (name, help): (&str, &str),
            metric: M,
        ) -> M {
            registry.register(format!("quadlake_{name}"), help, metric.clone());
            metric
        }
        // From a quarter of a millisecond to four minutes.
        let durations = || {
            Durations::new_with_constructor(|| Histogram::new(exponential_buckets(25e-5, 2.0, 21)))
        };
        let mut registry = Registry::default();
        registry.register_collector(Box::new(Readings));
        let to = &mut registry;
        Self {
            calls: add(to, ("calls", "gRPC calls that ended"), Family::default()),
            call_seconds: add(to, ("call_seconds", "Time to a call's end"), durations()),
            open_calls: add(to, ("open_calls", "gRPC calls under way"), Gauge::default()),
            catalog_retries: add(
                to,
                ("catalog_retries", "Catalog calls that were tried again"),
                Counter::default(),
            ),
            store_requests: add(
                to,
                ("store_requests", "Requests to the object store"),
                Family::default(),
            ),
            store_seconds: add(
                to,
                ("store_seconds", "Time to the object store's first byte"),
                durations(),
            ),
            registry,
        }
    }
}

/// Adds a gauge that is read at each scrape, in place of any other of this name.
pub fn register_gauge(
    name: &'static str,
    help: &'static str,
    read: impl Fn() -> f64 + Send + 'static,
) {
    GAUGES.lock().insert(name, (help, Box::new(read)));
}

pub(crate) fn count_call_begun() {
    METRICS.open_calls.inc();
}

pub(crate) fn count_call_ended(method: &str, code: Code, seconds: f64) {
    METRICS.open_calls.dec();
    let labels = [("method", method.trim_start_matches('/').to_owned())];
    METRICS.call_seconds.get_or_create(&labels).observe(seconds);
    let [method] = labels;
    (METRICS
        .calls
        .get_or_create(&[method, ("code", format!("{code:?}"))]))
    .inc();
}

pub(crate) fn count_catalog_retry() {
    METRICS.catalog_retries.inc();
}

/// `status` is absent if no answer came.
pub(crate) fn count_store_request(method: &str, status: Option<u16>, seconds: f64) {
    let labels = [("method", method.to_owned())];
    (METRICS.store_seconds.get_or_create(&labels)).observe(seconds);
    let [method] = labels;
    let status = status.map_or_else(|| "none".into(), |status| status.to_string());
    (METRICS
        .store_requests
        .get_or_create(&[method, ("status", status)]))
    .inc();
}

pub(crate) fn render_metrics() -> String {
    let mut page = String::new();
    text::encode(&mut page, &METRICS.registry).expect("a string takes any text");
    page
}

/// What is measured when it is asked for.
#[derive(Debug)]
struct Readings;

impl Collector for Readings {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let mut add = |name: &str, help: &str, metric: &dyn EncodeMetric| {
            metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
        };
        for (name, (help, read)) in GAUGES.lock().iter() {
            add(name, help, &ConstGauge::new(read()))?;
        }
        let (mut system, id) = (System::new(), sysinfo::Pid::from_u32(std::process::id()));
        let wanted = ProcessRefreshKind::nothing().with_memory().with_cpu();
        let own = ProcessesToUpdate::Some(&[id]);
        system.refresh_processes_specifics(own, false, wanted.without_tasks());
        if let Some(process) = system.process(id) {
            let memory = ConstGauge::new(process.memory() as f64);
            add("process_resident_memory_bytes", "Resident memory", &memory)?;
            let time = ConstCounter::new(process.accumulated_cpu_time() as f64 / 1e3);
            add("process_cpu_seconds", "User and system time", &time)?;
        }
        Ok(())
    }
}
