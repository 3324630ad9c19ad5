//! How this process calls others.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use crate::{KeyPair, Secret};

static INSTALLED: OnceLock<Outbound> = OnceLock::new();

/// A process has one identity, which every channel that it opens presents.
#[derive(Debug, Clone)]
pub struct Outbound {
    pub token: Option<Secret>,
    /// The authority of servers' certificates. Without it, those of the system.
    pub authority: Option<PathBuf>,
    /// For servers that ask for a client's certificate.
    pub identity: Option<KeyPair>,
    /// A service mesh encrypts what leaves this machine, so a token may go without TLS.
    pub tls_by_mesh: bool,
    /// How long a call to the catalog or the object store is tried again before it fails.
    pub retry_for: Duration,
}

impl Default for Outbound {
    fn default() -> Self {
        Self {
            token: None,
            authority: None,
            identity: None,
            tls_by_mesh: false,
            // Longer than a request to a store may take, so that one which hangs is tried again.
            retry_for: Duration::from_secs(45),
        }
    }
}

impl Outbound {
    /// Makes these the settings of the process.
    ///
    /// # Panics
    /// If it has settings already, or has opened a channel or a store.
    pub fn install(self) {
        (INSTALLED.set(self)).expect("the settings are installed once, before their first use");
    }

    pub(crate) fn get() -> &'static Self {
        INSTALLED.get_or_init(Self::default)
    }
}
