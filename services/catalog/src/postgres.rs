//! Opening a catalog that is kept in PostgreSQL.

use std::time::Duration;

use sqlx::any::AnyPoolOptions;
use sqlx::migrate::Migrator;
use sqlx::{AnyPool, Connection, Executor};
use url::Url;

use crate::retry::{READ_TIME, retrying};
use crate::{Catalog, Error, Result, current_id, identity};

static MIGRATOR: Migrator = sqlx::migrate!("migrations/postgres");

const MAX_CONNECTIONS: u32 = 8;
const CONNECT_TIME: Duration = Duration::from_secs(3);

/// A connection that has been idle for longer is tested before it is used.
const TRUSTED_IDLE: Duration = Duration::from_secs(1);

/// Whatever the server's defaults, a commit must see the one before it and be on disk when it
/// returns, and a frozen process must not keep the lock. A standby, where a name may lead for a
/// while after a failover, would give old answers and refuse writes for as long as the pool kept it.
const SET_UP_SESSION: &str = "
    DO $$ BEGIN
        IF pg_is_in_recovery() THEN
            RAISE 'this server is a standby, and the catalog needs the primary';
        END IF;
    END $$;
    SET search_path = quadlake;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '30s';
    SET client_min_messages = warning;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

/// Even with `IF NOT EXISTS`, this would race, and need a right that the schema's owner may lack.
const CREATE_SCHEMA: &str = "
    DO $$ BEGIN
        PERFORM pg_advisory_xact_lock(hashtext('quadlake'));
        IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'quadlake') THEN
            CREATE SCHEMA quadlake;
        END IF;
    END $$";

impl Catalog {
    /// Opens the catalog in the schema `quadlake` of the database at a `postgres://` URL, and
    /// creates or upgrades it if need be. No error quotes the URL's password.
    pub async fn connect(url: &str) -> Result<Self> {
        let place = public_name(url)?;
        open(url).await.map_err(|cause| Error::Open {
            place,
            cause: cause.into(),
        })
    }
}

/// The server and the database, without what may be secret.
fn public_name(url: &str) -> Result<String> {
    // A password with a bare `/`, `?` or `#` would be taken for one of the later parts.
    let is_sound = |url: &Url| {
        let has_stray_at = |part: &str| part.contains('@') && url.username().is_empty();
        matches!(url.scheme(), "postgres" | "postgresql")
            && url.fragment().is_none()
            && !url.path().contains('@')
            && !(url.path().is_empty() && url.query().is_some_and(has_stray_at))
    };
    let url = Url::parse(url).ok().filter(is_sound).ok_or_else(|| {
        Error::InvalidRequest(
            "the catalog's URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE; \
             percent-encode any of @ / ? # in the password"
                .into(),
        )
    })?;
    let server_and_database = url::Position::BeforeHost..url::Position::AfterPath;
    Ok(format!("postgres://{}", &url[server_and_database]))
}

async fn open(url: &str) -> Result<Catalog> {
    sqlx::any::install_default_drivers();
    let pool = AnyPoolOptions::new()
        .max_connections(MAX_CONNECTIONS)
        .acquire_timeout(CONNECT_TIME)
        .test_before_acquire(false)
        .before_acquire(|connection, usage| {
            Box::pin(async move {
                if usage.idle_for > TRUSTED_IDLE {
                    connection.ping().await?;
                }
                Ok(true)
            })
        })
        .after_connect(|connection, _| {
            Box::pin(async move { connection.execute(SET_UP_SESSION).await.map(drop) })
        })
        .connect_lazy(url)?;
    let id = retrying(READ_TIME, || find_or_create(&pool)).await?;
    Ok(Catalog::new(id, pool))
}

async fn find_or_create(pool: &AnyPool) -> Result<String> {
    if let Some(id) = current_id(pool).await? {
        return Ok(id);
    }
    // Not given back to the pool: a migration that fails keeps its lock.
    let mut connection = pool.acquire().await?.detach();
    connection.execute(CREATE_SCHEMA).await?;
    MIGRATOR.run_direct(None, &mut connection, false).await?;
    connection.close().await?;
    Ok(identity(pool).await?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_version_is_the_last_migration() {
        let last = MIGRATOR.iter().last().unwrap().version;
        assert_eq!(last, i64::from(crate::FORMAT_VERSION));
    }

    #[test]
    fn a_name_holds_no_password() {
        for url in [
            "postgres://me:s3cret@db:5432/lake",
            "postgresql://db:5432/lake?user=me&password=s3cret",
        ] {
            assert_eq!(public_name(url).unwrap(), "postgres://db:5432/lake");
        }
        for password in ["s3cret/x", "1/s3cret", "1#s3cret", "1?s3cret"] {
            let error = public_name(&format!("postgres://me:{password}@db/lake")).unwrap_err();
            assert!(!error.to_string().contains("s3cret"), "{error}");
        }
    }
}
