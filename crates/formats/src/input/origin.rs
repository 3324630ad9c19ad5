//! Where a file was found, and so where those that belong with it are.

use std::path::Path;
use std::sync::Arc;

use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use tokio::runtime::Handle;
use url::{Position, Url};

use super::access::Folders;
use crate::{Access, Error, InputFile, Result};

#[derive(Debug)]
pub(super) enum Origin {
    Disk(Folders),
    Store {
        store: Arc<dyn ObjectStore>,
        /// Any URL in the store.
        url: Url,
        access: Access,
    },
    /// The members that were unpacked.
    Archive(Vec<InputFile>),
}

impl Origin {
    /// `None` if there is no such file. It is an error if the client may not ask.
    pub fn find(self: &Arc<Self>, name: &str) -> Result<Option<InputFile>> {
        match &**self {
            Self::Disk(allowed) => match allowed.resolve(Path::new(name)) {
                Ok(real) => InputFile::local(name.into(), real, self.clone()).map(Some),
                Err(Error::NotFound(_)) => Ok(None),
                Err(error) => Err(error),
            },
            Self::Store { store, url, access } => {
                let path = name.strip_prefix(&url[..Position::BeforePath]);
                let path = object_store::path::Path::parse(path.unwrap_or_default());
                let path = path.map_err(Error::invalid)?;
                let mut own = url.clone();
                own.set_path(&path.as_ref().replace('%', "%25"));
                if !access.allows_url(&own) {
                    return Err(Error::Forbidden(name.into()));
                }
                match Handle::current().block_on(store.head(&path)) {
                    Ok(meta) => Ok(self.object(meta)),
                    Err(object_store::Error::NotFound { .. }) => Ok(None),
                    Err(error) => Err(Error::Io(std::io::Error::other(error)).at(name)),
                }
            }
            Self::Archive(members) => {
                let mut members = members.iter();
                Ok(members.find(|member| member.name() == name).cloned())
            }
        }
    }

    /// The file of an object, if this is a store.
    pub fn object(self: &Arc<Self>, meta: ObjectMeta) -> Option<InputFile> {
        let Self::Store { store, url, .. } = &**self else {
            return None;
        };
        let name = format!("{}/{}", &url[..Position::BeforePath], meta.location);
        Some(InputFile::remote(name, store.clone(), meta, self.clone()))
    }
}
