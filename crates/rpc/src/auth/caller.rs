//! The client of the running call, and its rights.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use tracing::Instrument;

use crate::{Error, Result, validate_table_name};

tokio::task_local! {
    static CALLER: Caller;
}

/// What may be done to a table. Each right includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    Read,
    /// Create the table, and add, change or delete rows.
    Write,
    /// Drop, replace, alter and maintain the table.
    Admin,
}

impl fmt::Display for Right {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Admin => "admin",
        })
    }
}

/// The holder of a token. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Caller(Arc<Grants>);

#[derive(Debug)]
struct Grants {
    name: String,
    /// As the operator wrote them.
    text: String,
    all_tables: Option<Right>,
    named_tables: BTreeMap<String, Right>,
}

impl Caller {
    /// The client of the running call. Outside a call it is the process itself, which may do
    /// anything, so a task that works for a client must start [`in_current_call`].
    pub fn current() -> Self {
        (CALLER.try_with(Self::clone)).unwrap_or_else(|_| Self::unrestricted())
    }

    pub(crate) fn unrestricted() -> Self {
        static ANYONE: LazyLock<Caller> =
            LazyLock::new(|| Caller::new("anonymous", "admin").expect("admin is a right"));
        ANYONE.clone()
    }

    /// `rights` is a list such as `read,write:trips`.
    pub(crate) fn new(name: &str, rights: &str) -> Result<Self> {
        let mut grants = Grants {
            name: name.into(),
            text: rights.into(),
            all_tables: None,
            named_tables: BTreeMap::new(),
        };
        // The text is never quoted: in a jumbled line it may be the token.
        let invalid = || {
            Error::InvalidArgument(
                "rights are read, write or admin, each alone or as RIGHT:TABLE, or else metrics, \
                 with commas between them"
                    .into(),
            )
        };
        for grant in rights.split(',').filter(|grant| *grant != "metrics") {
            let (word, table) = grant.split_once(':').unzip();
            let right = match word.unwrap_or(grant) {
                "read" => Right::Read,
                "write" => Right::Write,
                "admin" => Right::Admin,
                _ => return Err(invalid()),
            };
            match table {
                None => grants.all_tables = grants.all_tables.max(Some(right)),
                Some(table) => {
                    validate_table_name(table).map_err(|_| invalid())?;
                    let held = grants.named_tables.entry(table.into()).or_insert(right);
                    *held = right.max(*held);
                }
            }
        }
        Ok(Self(Arc::new(grants)))
    }

    /// The name that the operator gave the token. It is no secret.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn rights(&self) -> &str {
        &self.0.text
    }

    /// Whether the caller has a right on the table of exactly this name.
    pub fn may(&self, right: Right, table: &str) -> bool {
        let named = self.0.named_tables.get(table).copied();
        self.0.all_tables.max(named) >= Some(right)
    }

    /// The same answer whether or not the table exists, so that a refusal reveals nothing.
    pub fn require(&self, right: Right, table: &str) -> Result<()> {
        if self.may(right, table) {
            return Ok(());
        }
        Err(Error::PermissionDenied(format!(
            "the token of {:?} has no {right} right on the table {table:?}",
            self.name()
        )))
    }

    /// Whether the caller has admin on all tables, as services do.
    pub fn is_admin(&self) -> bool {
        self.0.all_tables == Some(Right::Admin)
    }

    pub(crate) fn has_any_right(&self) -> bool {
        self.0.all_tables.is_some() || !self.0.named_tables.is_empty()
    }

    pub(crate) fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CALLER.scope(self, work)
    }

    pub(crate) fn sync_scope<T>(self, work: impl FnOnce() -> T) -> T {
        CALLER.sync_scope(self, work)
    }
}

/// Keeps `work` in the running call, with its caller and its trace, on whichever task it runs.
pub fn in_current_call<F: Future>(work: F) -> impl Future<Output = F::Output> {
    Caller::current().scope(work.in_current_span())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_right_that_fits_a_table_counts() {
        let caller = Caller::new("c", "write:a,read:a,admin:b,read:Ünï").unwrap();
        let highest = |table| {
            let rights = [Right::Admin, Right::Write, Right::Read];
            rights.into_iter().find(|right| caller.may(*right, table))
        };
        assert_eq!(highest("a"), Some(Right::Write));
        assert_eq!(highest("b"), Some(Right::Admin));
        assert_eq!(highest("Ünï"), Some(Right::Read));
        assert_eq!(highest("A"), None);
        assert!(!caller.is_admin());
        assert!(!Caller::new("c", "metrics").unwrap().has_any_right());
    }

    #[tokio::test]
    async fn a_spawned_task_keeps_its_caller() {
        let name = async { Caller::current().name().to_owned() };
        let call = async { tokio::spawn(in_current_call(name)).await.unwrap() };
        assert_eq!(Caller::new("c", "read").unwrap().scope(call).await, "c");
    }
}
