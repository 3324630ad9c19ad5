//! OpenTelemetry: one query is one trace, across the services that it touches.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use crate::harness::{Lake, Target, points_geojson};

const JOIN: &str =
    "SELECT count(*) FROM points a JOIN points b ON ST_Intersects(a.geometry, b.geometry)";

/// Keeps each span with the name of its service.
#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<(String, Span)>>>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        for batch in request.into_inner().resource_spans {
            let mut attributes = batch.resource.unwrap().attributes.into_iter();
            let name = attributes.find(|pair| pair.key == "service.name").unwrap();
            let Some(Value::StringValue(service)) = name.value.unwrap().value else {
                panic!("the service's name is not text");
            };
            let spans = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
            (self.0.lock().unwrap()).extend(spans.map(|span| (service.clone(), span)));
        }
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

impl Collector {
    fn start(&self) -> String {
        let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let url = format!("http://{}", incoming.local_addr().unwrap());
        let service = TraceServiceServer::new(self.clone());
        tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
        url
    }

    /// `SERVICE SPAN` for all that descends from the one root span whose name ends so.
    fn trace(&self, root: &str) -> BTreeSet<String> {
        let spans = self.0.lock().unwrap();
        let is_root = |span: &Span| span.name.ends_with(root) && span.parent_span_id.is_empty();
        let mut waiting: Vec<_> = spans.iter().filter(|(_, span)| is_root(span)).collect();
        assert_eq!(waiting.len(), 1, "{root}");
        let mut found = BTreeSet::new();
        while let Some((service, span)) = waiting.pop() {
            found.insert(format!("{service} {}", span.name));
            waiting.extend(spans.iter().filter(|(_, child)| {
                child.parent_span_id == span.span_id && child.trace_id == span.trace_id
            }));
        }
        found
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_trace_follows_a_query_and_a_load_across_services() {
    let (lake, collector) = (Lake::new(), Collector::default());
    lake.write("points.geojson", points_geojson(10));
    let url = collector.start();
    let serve = |args: &[&str]| lake.serve(&[args, &["--otlp-endpoint", &url]].concat());
    let catalog = serve(&["catalog"]);
    let ingest = serve(&["ingest", "--catalog", &catalog.url]);
    let worker = serve(&["worker"]);
    let others = ["--catalog", &catalog.url, "--ingest", &ingest.url];
    let workers = ["--workers", &worker.url, "--workers-from", "1B"];
    let query = serve(&[&["query"], &others[..], &workers].concat());

    query.run(&["ingest", "points", "points.geojson"]).success();
    assert_eq!(query.rows(JOIN), ["10"]);
    // A server sends its last spans as it ends.
    for server in [query, worker, ingest, catalog] {
        assert!(server.terminate().success());
    }

    let expected: [(&str, &[&str]); 2] = [
        (
            "/GetFlightInfo",
            &[
                "quadlake-query execute",
                "quadlake-worker worker.WorkerService/ExecuteTask",
                "quadlake-catalog quadlake.v1.Catalog/GetChanges",
            ],
        ),
        (
            "/Load",
            &[
                "quadlake-ingest quadlake.v1.Ingest/Load",
                "quadlake-catalog quadlake.v1.Catalog/Commit",
            ],
        ),
    ];
    for (root, spans) in expected {
        let trace = collector.trace(root);
        assert!(spans.iter().all(|span| trace.contains(*span)), "{trace:?}");
    }
}
