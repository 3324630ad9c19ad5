//! What every catalog must do, whatever keeps its data and however it is reached.

mod suite;

use quadlake_catalog::Catalog;
use quadlake_rpc::{CatalogClient, Channel, Listener};
use tempfile::TempDir;
use tonic::service::Routes;

/// A new, empty catalog. Each client has its own connections to the database, as a process would.
struct Backend {
    folder: TempDir,
    over_network: bool,
}

impl Backend {
    fn sqlite(over_network: bool) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            folder,
            over_network,
        }
    }

    async fn client(&self) -> CatalogClient {
        let catalog = Catalog::open(&self.folder.path().join("catalog.sqlite"))
            .await
            .unwrap();
        if !self.over_network {
            return catalog.client();
        }
        let listener = Listener::bind("127.0.0.1:0").await.unwrap();
        let url = listener.url();
        tokio::spawn(listener.serve(Routes::new(catalog.into_server()), std::future::pending()));
        CatalogClient::new(Channel::connect(&url).await.unwrap())
    }
}

macro_rules! run_suite {
    ($backend:ident: $make:expr) => {
        mod $backend {
            run_suite!(@cases $make;
                a_commit_is_read_back_by_another_process,
                a_missing_table_or_file_is_not_found,
                a_commit_over_several_tables_is_all_or_nothing,
                simultaneous_appends_all_succeed,
                one_of_simultaneous_creates_wins,
                an_append_fails_once_the_columns_have_changed,
                column_ids_are_stable_and_never_reused,
                unsound_writes_are_refused,
                changes_from_any_snapshot_lead_to_the_latest_files,
                long_listings_are_complete
            );
        }
    };
    (@cases $make:expr; $($case:ident),*) => {$(
        #[tokio::test]
        async fn $case() {
            crate::suite::$case(&$make).await;
        }
    )*};
}

run_suite!(sqlite_in_process: crate::Backend::sqlite(false));
run_suite!(sqlite_over_grpc: crate::Backend::sqlite(true));
