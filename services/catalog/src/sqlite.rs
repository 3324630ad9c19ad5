//! Opening a catalog that is kept in a SQLite file.

use std::fs::File;
use std::path::Path;

use sqlx::any::AnyPoolOptions;
use sqlx::migrate::Migrator;
use sqlx::{AnyPool, Executor};
use url::Url;

use crate::{Catalog, Error, Result, current_id, identity};

static MIGRATOR: Migrator = sqlx::migrate!("migrations/sqlite");

const MAX_CONNECTIONS: u32 = 8;

/// How long to wait for another process's commit.
const SET_BUSY_TIMEOUT: &str = "PRAGMA busy_timeout = 60000";

impl Catalog {
    /// Opens the catalog in a SQLite file, which is created or upgraded if need be.
    pub async fn open(path: &Path) -> Result<Self> {
        open(path).await.map_err(|cause| Error::Open {
            place: path.display().to_string(),
            cause: cause.into(),
        })
    }

    /// An empty catalog that is gone when it is dropped.
    pub async fn in_memory() -> Result<Self> {
        // Each connection would be a database of its own.
        let pool = connect("sqlite::memory:", 1).await?;
        MIGRATOR.run(&pool).await?;
        Ok(Self::new(identity(&pool).await?.0, pool))
    }
}

async fn open(path: &Path) -> Result<Catalog> {
    // By way of a URL, so that a `?` or `%` in the path is escaped.
    let file = Url::from_file_path(std::path::absolute(path)?)
        .map_err(|()| Error::InvalidRequest("the path cannot be written as a URL".into()))?;
    let url = format!("sqlite://{}?mode=rwc", file.path());
    let pool = connect(&url, MAX_CONNECTIONS).await?;
    let id = match current_id(&pool).await? {
        Some(id) => id,
        None => {
            migrate(&pool, path).await?;
            identity(&pool).await?.0
        }
    };
    Ok(Catalog::new(id, pool))
}

async fn connect(url: &str, connections: u32) -> Result<AnyPool> {
    sqlx::any::install_default_drivers();
    Ok(AnyPoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
        .idle_timeout(None)
        .max_lifetime(None)
        .after_connect(|connection, _| {
            Box::pin(async move { connection.execute(SET_BUSY_TIMEOUT).await.map(drop) })
        })
        .connect(url)
        .await?)
}

async fn migrate(pool: &AnyPool, path: &Path) -> Result<()> {
    let tables: Vec<String> = sqlx::query_scalar("SELECT name FROM sqlite_schema")
        .fetch_all(pool)
        .await?;
    if !tables.is_empty() && !tables.iter().any(|name| name == "_sqlx_migrations") {
        return Err(Error::ForeignDatabase);
    }

    // Neither the switch to WAL nor sqlx's migrator waits for a process that is doing the same.
    let lock_path = path.with_added_extension("lock");
    let lock = move || File::create(lock_path).and_then(|file| file.lock().map(|()| file));
    let _lock = tokio::task::spawn_blocking(lock)
        .await
        .map_err(std::io::Error::from)??;

    let mut connection = pool.acquire().await?;
    connection.execute("PRAGMA journal_mode = WAL").await?;
    Ok(MIGRATOR.run_direct(None, &mut *connection, false).await?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FORMAT_VERSION;

    #[tokio::test]
    async fn the_format_version_is_the_last_migration() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = Catalog::open(&folder.path().join("c")).await.unwrap();
        let expected = i64::from(FORMAT_VERSION);
        assert_eq!(MIGRATOR.iter().last().unwrap().version, expected);
        assert_eq!(identity(&catalog.pool).await.unwrap().1, expected);
    }

    #[tokio::test]
    async fn commits_are_logged_ahead_and_synced() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = Catalog::open(&folder.path().join("c")).await.unwrap();
        let settings: (String, i64) =
            sqlx::query_as("SELECT * FROM pragma_journal_mode, pragma_synchronous")
                .fetch_one(&catalog.pool)
                .await
                .unwrap();
        let full = 2;
        assert_eq!(settings, ("wal".into(), full));
    }

    #[tokio::test]
    async fn a_newer_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("c");
        let catalog = Catalog::open(&path).await.unwrap();
        catalog
            .pool
            .execute("UPDATE catalog SET format_version = 99")
            .await
            .unwrap();

        let error = Catalog::open(&path).await.unwrap_err();
        assert!(error.to_string().contains("format version 99"), "{error}");
        let error = catalog.commit(1, &[], &[]).await.unwrap_err();
        assert!(matches!(error, Error::NewerFormat { found: 99 }), "{error}");
    }

    #[tokio::test]
    async fn simultaneous_first_opens_make_one_catalog() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("odd ?#%20 name.sqlite");
        let opens = (0..8).map(|_| Catalog::open(&path));
        let catalogs = futures::future::try_join_all(opens).await.unwrap();
        assert!(catalogs.iter().all(|catalog| catalog.id == catalogs[0].id));
        assert!(path.exists());
    }

    #[tokio::test]
    async fn other_files_are_named_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let (text, database) = (
            folder.path().join("notes.txt"),
            folder.path().join("roads.gpkg"),
        );
        std::fs::write(&text, "not a database\n".repeat(100)).unwrap();
        let url = format!("sqlite://{}?mode=rwc", database.display());
        connect(&url, 1)
            .await
            .unwrap()
            .execute("CREATE TABLE roads (id)")
            .await
            .unwrap();

        for path in [text, database] {
            let content = std::fs::read(&path).unwrap();
            let error = Catalog::open(&path).await.unwrap_err();
            assert!(
                error.to_string().contains(path.to_str().unwrap()),
                "{error}"
            );
            assert_eq!(std::fs::read(path).unwrap(), content);
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}
