//! `quadlake serve`: its roles, and what it keeps from its clients.

use quadlake_rpc::{CatalogClient, Error};

use crate::harness::{Lake, Target, points_geojson};

const COUNT: &str = "SELECT count(*) FROM points";

#[test]
fn a_server_and_the_command_line_share_a_warehouse() {
    let lake = Lake::new();
    lake.write("points.geojson", points_geojson(10));
    let server = lake.serve(&[]);
    let append = ["ingest", "points", "points.geojson", "--mode", "append"];

    server.run(&append).success();
    assert_eq!(server.rows(COUNT), ["10"]);
    lake.run(&append).success();
    assert_eq!(server.rows(COUNT), ["20"]);

    // Killed, not stopped: what was acknowledged is kept all the same.
    server.run(&append).success();
    drop(server);
    assert_eq!(lake.rows(COUNT), ["30"]);
}

#[test]
fn the_roles_work_together_as_separate_processes() {
    let lake = Lake::new();
    lake.write("points.geojson", points_geojson(10));
    let catalog = lake.serve(&["catalog"]);
    let ingest = lake.serve(&["ingest", "--catalog", &catalog.url]);
    let query = lake.serve(&["query", "--catalog", &catalog.url, "--ingest", &ingest.url]);

    query.run(&["ingest", "points", "points.geojson"]).success();
    assert_eq!(query.rows(COUNT), ["10"]);
    assert!(query.run(&["tables"]).success().contains("points"));

    let read_only = lake.serve(&["query", "--catalog", &catalog.url]);
    assert_eq!(read_only.rows(COUNT), ["10"]);
    read_only
        .run(&["ingest", "more", "points.geojson"])
        .fails_with(&["does not offer", "--ingest"]);

    let gone = catalog.url.clone();
    drop(catalog);
    lake.run(&["tables", "--catalog", &gone, "--retry-for", "300ms"])
        .fails_with(&["trying the catalog again", "gave up"]);
}

#[test]
fn a_server_listens_only_on_a_free_loopback_address() {
    let lake = Lake::new();
    lake.run(&["serve", "--listen", "0.0.0.0:0"])
        .fails_with(&["0.0.0.0", "loopback"]);
    assert!(!lake.warehouse().exists());

    let server = lake.serve(&[]);
    let taken = server.url.trim_start_matches("grpc://");
    lake.run(&["serve", "--listen", taken])
        .fails_with(&[taken, "in use"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_stops_a_server_that_has_an_idle_client() {
    let lake = Lake::new();
    let server = lake.serve(&[]);
    let client = CatalogClient::new(server.channel().await);
    assert_eq!(client.tables().await, Ok(vec![]));
    assert_eq!(server.terminate().code(), Some(0));
}

#[tokio::test]
async fn clients_cannot_commit_to_the_catalog() {
    let lake = Lake::new();
    for role in ["all", "query", "ingest"] {
        let server = lake.serve(&[role]);
        let error = CatalogClient::new(server.channel().await)
            .commit(vec![])
            .await
            .unwrap_err();
        assert!(
            matches!(error, Error::PermissionDenied(_) | Error::Unimplemented(_)),
            "{error}"
        );
    }
}
