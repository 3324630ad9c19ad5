use arrow_flight::Empty;
use futures::{StreamExt, stream};
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus::{NotServing, Serving};
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;

use super::*;
use crate::gate::{ON_BEHALF_OF, on_behalf_of};
use crate::{Caller, Channel, flight_client};

const CATALOG: &str = "quadlake.v1.Catalog";

async fn start(routes: Routes, tokens: Option<&str>) -> Channel {
    let mut protection = Protection::default();
    protection.tokens.list = tokens.map(Into::into);
    let listener = Listener::bind_protected("127.0.0.1:0", protection).await;
    let listener = listener.unwrap().offering(vec![CATALOG]);
    let channel = Channel::connect_lazy(&listener.url()).unwrap();
    tokio::spawn(listener.serve(routes, std::future::pending()));
    channel
}

#[test]
fn off_loopback_takes_both_tokens_and_encryption() {
    let refusal = |tokens, tls| check_exposure("H:P", tokens, tls).unwrap_err().to_string();
    assert!(refusal(false, true).contains("--tokens-file"));
    assert!(refusal(true, false).contains("--tls-by-mesh"));
    assert!(check_exposure("H:P", true, true).is_ok());
}

#[tokio::test]
async fn health_needs_no_token_and_all_else_does() {
    let channel = start(Routes::default(), Some("c 0123456789abcdef read")).await;
    let request = HealthCheckRequest {
        service: CATALOG.into(),
    };
    let health = HealthClient::new(channel.clone()).check(request).await;
    assert_eq!(health.unwrap().get_ref().status(), Serving);

    let mut reflection = ServerReflectionClient::new(channel);
    let refused = reflection.server_reflection_info(stream::empty()).await;
    assert_eq!(refused.unwrap_err().code(), Code::Unauthenticated);
}

#[tokio::test]
async fn only_an_admin_can_act_for_another() {
    let tokens = "reader reader-0123456789 read; service service-0123456789 admin";
    let mut client = flight_client(start(Routes::default(), Some(tokens)).await);
    for (token, claimed, code) in [
        ("reader", "admin", Code::PermissionDenied),
        ("service", "metrics", Code::PermissionDenied),
        ("service", "read", Code::Unimplemented),
    ] {
        let mut headers = http::HeaderMap::new();
        let bearer = format!("Bearer {token}-0123456789");
        headers.insert("authorization", bearer.parse().unwrap());
        let other = Caller::new("other", claimed).unwrap();
        headers.insert(ON_BEHALF_OF, on_behalf_of(&other));
        let mut request = tonic::Request::new(Empty {});
        *request.metadata_mut() = tonic::metadata::MetadataMap::from_headers(headers);
        let status = client.list_actions(request).await.unwrap_err();
        assert_eq!(status.code(), code, "{token} as {claimed}");
    }
}

#[tokio::test]
async fn a_panic_fails_only_its_call() {
    async fn at_once() -> &'static str {
        panic!("out of cheese")
    }
    async fn while_streaming() -> axum::body::Body {
        let fault = |_: &mut std::task::Context| panic!("out of cheese");
        axum::body::Body::from_stream(stream::poll_fn::<Result<Vec<u8>>, _>(fault))
    }
    let path = "/arrow.flight.protocol.FlightService/ListActions";
    for handler in [
        axum::routing::post(at_once),
        axum::routing::post(while_streaming),
    ] {
        let routes = axum::Router::new().route(path, handler);
        let mut client = flight_client(start(routes.into(), None).await);
        for _ in 0..2 {
            let call =
                async { (client.list_actions(Empty {}).await?.into_inner().message()).await };
            let status = call.await.unwrap_err();
            assert!(status.message().contains("fault in the server"), "{status}");
        }
    }
}

#[tokio::test]
async fn reflection_lists_and_describes_the_services() {
    let mut client = ServerReflectionClient::new(start(Routes::default(), None).await);
    let questions = [
        MessageRequest::ListServices(String::new()),
        MessageRequest::FileContainingSymbol(CATALOG.into()),
    ];
    let questions = stream::iter(questions).map(|question| ServerReflectionRequest {
        host: String::new(),
        message_request: Some(question),
    });
    let answers = client.server_reflection_info(questions).await.unwrap();
    let answers = answers.into_inner();
    let answers = answers.map(|answer| answer.unwrap().message_response.unwrap());
    let [
        MessageResponse::ListServicesResponse(list),
        MessageResponse::FileDescriptorResponse(files),
    ] = &answers.collect::<Vec<_>>().await[..]
    else {
        panic!("the answers are not a list and a file");
    };
    assert!(list.service.iter().any(|service| service.name == CATALOG));
    assert!(String::from_utf8_lossy(&files.file_descriptor_proto[0]).contains("GetChanges"));
}

#[tokio::test]
async fn a_shutdown_tells_those_who_watch_and_does_not_wait_for_them() {
    let listener = Listener::bind("127.0.0.1:0").await.unwrap();
    let mut client = HealthClient::new(Channel::connect_lazy(&listener.url()).unwrap());
    let (stop, stopped) = tokio::sync::oneshot::channel();
    let server = tokio::spawn(listener.serve(Routes::default(), async { stopped.await.unwrap() }));

    let watch = client.watch(HealthCheckRequest::default()).await.unwrap();
    let mut watch = watch.into_inner();
    assert_eq!(watch.message().await.unwrap().unwrap().status(), Serving);
    stop.send(()).unwrap();
    assert_eq!(watch.message().await.unwrap().unwrap().status(), NotServing);
    server.await.unwrap().unwrap();
}
