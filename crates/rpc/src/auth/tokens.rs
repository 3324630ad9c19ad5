//! The bearer tokens that a server accepts.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::Caller;
use crate::follow::{Followed, follow};
use crate::{Error, Result, Secret};

const MIN_TOKEN_BYTES: usize = 16;

/// A caller's rights travel to other services in a header.
const MAX_RIGHTS_BYTES: usize = 6000;

/// Where a server's tokens come from. With none of these, it asks for no token.
#[derive(Debug, Clone, Default)]
pub struct TokenSources {
    /// Lines of `NAME TOKEN RIGHTS`. Read again while the server runs.
    pub file: Option<PathBuf>,
    /// Such lines, which semicolons may separate too.
    pub list: Option<Secret>,
    /// The token that services share. It has admin on all tables, unless it is listed as well.
    pub service: Option<Secret>,
}

impl TokenSources {
    /// Keeps the tokens up with their file, so that one can be added or revoked without a restart.
    pub(crate) fn follow(&self) -> Result<Option<Followed<Tokens>>> {
        if self.file.is_none() && self.list.is_none() && self.service.is_none() {
            return Ok(None);
        }
        let (files, sources) = (Vec::from_iter(self.file.clone()), self.clone());
        follow("tokens", files, move || sources.load()).map(Some)
    }

    fn load(&self) -> Result<Tokens> {
        let mut tokens = Tokens::default();
        if let Some(path) = &self.file {
            let text = std::fs::read_to_string(path).map_err(|error| {
                // A token may have been given in place of the path.
                Error::InvalidArgument(format!("cannot read the --tokens-file: {error}"))
            })?;
            let lines = text.trim_start_matches('\u{feff}').lines();
            tokens.add_all(lines, &format!("{}, line", path.display()))?;
        }
        if let Some(list) = &self.list {
            tokens.add_all(list.reveal().split([';', '\n']), "QUADLAKE_TOKENS, entry")?;
        }
        if let Some(token) = self.service.as_ref().map(Secret::reveal)
            && tokens.find(token.as_bytes()).is_none()
        {
            let added = tokens.add("service", token, "admin");
            added.map_err(|cause| Error::InvalidArgument(format!("--token: {cause}")))?;
        }
        Ok(tokens)
    }
}

/// Callers by the hash of their token, so that the time of a look-up says nothing about a token.
#[derive(Debug, Default)]
pub(crate) struct Tokens {
    callers: HashMap<[u8; 32], Caller>,
    names: HashSet<String>,
}

impl Tokens {
    pub fn find(&self, token: &[u8]) -> Option<&Caller> {
        self.callers.get(&hash(token))
    }

    fn add_all<'a>(&mut self, lines: impl Iterator<Item = &'a str>, place: &str) -> Result<()> {
        for (number, line) in (1..).zip(lines) {
            let words = line.split_whitespace();
            let words: Vec<_> = words.take_while(|word| !word.starts_with('#')).collect();
            let added = match words[..] {
                [] => Ok(()),
                [name, token, rights] => self.add(name, token, rights),
                _ => Err("write NAME TOKEN RIGHTS, with no space among the rights".into()),
            };
            added.map_err(|cause| Error::InvalidArgument(format!("{place} {number}: {cause}")))?;
        }
        Ok(())
    }

    fn add(&mut self, name: &str, token: &str, rights: &str) -> Result<(), String> {
        if token.len() < MIN_TOKEN_BYTES || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(format!(
                "a token needs at least {MIN_TOKEN_BYTES} ASCII characters and no space; \
                 `openssl rand -hex 24` makes one"
            ));
        }
        if name.len() + rights.len() > MAX_RIGHTS_BYTES {
            return Err(format!("the rights pass {MAX_RIGHTS_BYTES} bytes"));
        }
        let caller = Caller::new(name, rights).map_err(|error| error.to_string())?;
        // Work that waits for a client's next call is kept under the name.
        if !self.names.insert(name.into()) {
            return Err("another token has the same name".into());
        }
        match self.callers.insert(hash(token.as_bytes()), caller) {
            None => Ok(()),
            Some(_) => Err("the same token is listed twice".into()),
        }
    }
}

fn hash(token: &[u8]) -> [u8; 32] {
    Sha256::digest(token).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Right;

    const TOKEN: &str = "0123456789abcdef";

    #[test]
    fn a_file_may_have_a_bom_crlf_tabs_and_comments() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = format!("\u{feff}# who; what\r\n\r\nmaps\t{TOKEN}  read:t # the site\r\n");
        std::fs::write(&file, text).unwrap();
        let sources = TokenSources {
            file: Some(file.path().into()),
            list: None,
            service: Some(TOKEN.into()),
        };
        let tokens = sources.load().unwrap();
        let caller = tokens.find(TOKEN.as_bytes()).unwrap();
        assert!(caller.may(Right::Read, "t") && !caller.is_admin());
        assert!(tokens.find(&TOKEN.as_bytes()[1..]).is_none());
    }

    #[test]
    fn a_wrong_entry_is_named_by_its_place_and_never_quoted() {
        for (entry, cause) in [
            (TOKEN.to_owned(), "NAME TOKEN RIGHTS"),
            ("b short read".to_owned(), "at least 16"),
            (format!("b x{TOKEN} {TOKEN}"), "rights are"),
            (format!("b x{TOKEN} read:"), "rights are"),
            (format!("a x{TOKEN} read"), "same name"),
            (format!("b {TOKEN} admin"), "twice"),
        ] {
            let sources = TokenSources {
                list: Some(format!("a {TOKEN} read; {entry}").as_str().into()),
                ..TokenSources::default()
            };
            let error = sources.load().unwrap_err().to_string();
            assert!(
                error.contains("entry 2") && error.contains(cause),
                "{error}"
            );
            assert!(!error.contains(TOKEN), "{error}");
        }
    }
}
