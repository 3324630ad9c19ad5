//! The behavioural suite on PostgreSQL. `QUADLAKE_TEST_POSTGRES` is the URL of a server on which
//! the tests may create databases.

mod suite;

use quadlake_catalog::Catalog;
use quadlake_rpc::CatalogClient;
use quadlake_rpc::v1::CommitMode::Append;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use url::Url;

/// A new, empty database. Each client has its own connections to it, as a process would.
struct Backend {
    url: Url,
}

fn server() -> Url {
    let url = std::env::var("QUADLAKE_TEST_POSTGRES").expect("QUADLAKE_TEST_POSTGRES is not set");
    url.parse().unwrap()
}

async fn administer(sql: String) {
    let mut connection = PgConnection::connect(server().as_str()).await.unwrap();
    let statement = sqlx::raw_sql(AssertSqlSafe(sql));
    statement.execute(&mut connection).await.unwrap();
}

impl Backend {
    async fn new() -> Self {
        let name = format!("catalog_{}", rand::random::<u64>());
        administer(format!("CREATE DATABASE {name}")).await;
        let mut url = server();
        url.set_path(&name);
        Self { url }
    }

    async fn client(&self) -> CatalogClient {
        Catalog::connect(self.url.as_str()).await.unwrap().client()
    }
}

run_suite!(postgres: crate::Backend::new());

#[tokio::test]
async fn commits_count_once_while_connections_are_cut() {
    let backend = Backend::new().await;
    let client = backend.client().await;
    let cut = format!(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{}'",
        &backend.url.path()[1..]
    );
    let cutting = async {
        loop {
            administer(cut.clone()).await;
            tokio::time::sleep(std::time::Duration::from_millis(60)).await;
        }
    };
    let appending = async {
        for files in 1..=50 {
            let table = suite::commit(&client, suite::write("t", Append, &["a"], 1)).await;
            assert_eq!((table.files, table.snapshot), (files, files));
        }
    };
    tokio::select! {
        () = appending => {}
        never = cutting => never,
    }
}

#[tokio::test]
async fn no_error_or_printout_has_the_password() {
    let mut url = Backend::new().await.url;
    if url.password().is_none() {
        url.set_password(Some("s3cret")).unwrap();
    }
    let password = url.password().unwrap().to_owned();
    let catalog = Catalog::connect(url.as_str()).await.unwrap();
    assert!(!format!("{catalog:?}").contains(&password));
    url.set_path("absent");
    let error = Catalog::connect(url.as_str()).await.unwrap_err();
    let text = format!("{error} {error:?}");
    assert!(text.contains("\"absent\" does not exist"), "{text}");
    assert!(!text.contains(&password), "{text}");
}
