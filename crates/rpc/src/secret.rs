//! Keeping secrets out of logs and errors.

use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

const MASK: &str = "***";

/// Shorter values would also match ordinary words.
const MIN_MASKED_BYTES: usize = 16;

/// An object store may quote a request's credentials in its refusal.
static ENVIRONMENT_SECRETS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let is_secret = |name: &str| {
        let owners = ["AWS_", "AZURE_", "GOOGLE_", "QUADLAKE_TOKEN"];
        let endings = ["_KEY", "_SECRET", "_TOKEN"];
        owners.iter().any(|owner| name.starts_with(owner))
            && endings.iter().any(|ending| name.ends_with(ending))
    };
    std::env::vars_os()
        .filter(|(name, _)| name.to_str().is_some_and(is_secret))
        .filter_map(|(_, value)| Some(value.to_str()?.trim().to_owned()))
        .filter(|value| value.len() >= MIN_MASKED_BYTES)
        .collect()
});

/// Text that `Debug` does not show.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub(crate) fn reveal(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Secret {
    /// Drops the newline that a secret brings along from a file.
    fn from(text: &str) -> Self {
        Self(text.trim().into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(MASK)
    }
}

/// Masks the passwords and signatures in URLs, and the credentials of the environment. Every log
/// line, gRPC status and error of the command line goes through here, whoever wrote it.
pub fn redact(text: &str) -> String {
    let words = text.split_inclusive(is_delimiter);
    let text = words.map(redact_word).collect();
    (ENVIRONMENT_SECRETS.iter()).fold(text, |text: String, secret| text.replace(secret, MASK))
}

fn is_delimiter(character: char) -> bool {
    character.is_whitespace() || character == '"' || character == '\\'
}

/// `text` may end in a delimiter.
fn redact_word(text: &str) -> String {
    let mut word = text.to_owned();
    let url = text.trim_end_matches(is_delimiter);
    if !url.contains("://") {
        // PostgreSQL's other notation: `host=db password=...`.
        if let Some(at) = url.to_ascii_lowercase().find("password=") {
            word.replace_range(at + "password=".len()..url.len(), MASK);
        }
        return word;
    }
    for secret in secret_parameters(url).into_iter().rev() {
        word.replace_range(secret, MASK);
    }
    // Up to the last `@`, as people leave `/` and `@` in a password unescaped.
    if let Some(start) = word.find("://").map(|at| at + "://".len())
        && let Some(end) = word.rfind('@').filter(|&end| end > start)
        && let Some(colon) = word[start..end].find(':')
        && !word[start..start + colon].contains('/')
    {
        word.replace_range(start + colon + 1..end, MASK);
    }
    word
}

fn secret_parameters(url: &str) -> Vec<Range<usize>> {
    let Some((before, query)) = url.split_once('?') else {
        return Vec::new();
    };
    let mut end = before.len();
    let secret = |parameter: &str| {
        end += 1 + parameter.len();
        let (name, value) = parameter.split_once('=')?;
        let name = name.to_ascii_lowercase();
        let parts = ["password", "secret", "sig", "token"];
        (parts.iter().any(|part| name.contains(part))).then(|| end - value.len()..end)
    };
    query.split('&').filter_map(secret).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secret_parts_of_urls_are_masked() {
        for (text, masked) in [
            (
                "at postgres://u:pw@h:1/d: no",
                "at postgres://u:***@h:1/d: no",
            ),
            ("host=h password=pw user=u", "host=h password=*** user=u"),
            ("a?token=xxxx://b&c=é@", "a?token=***&c=é@"),
            ("a?sig=x&to=b://u:pw@h", "a?sig=***&to=b://u:***@h"),
            ("'postgres://u:p/é@w?@h/d'", "'postgres://u:***@h/d'"),
            (
                r#"\"x://h/d?user=u&password=pw&a=b&sig=s%3D\" z"#,
                r#"\"x://h/d?user=u&password=***&a=b&sig=***\" z"#,
            ),
        ] {
            assert_eq!(redact(text), masked);
        }
        for text in [
            "grpc://h:1 a@b",
            "az://box@account/a",
            "s3://b/a:1@2",
            "@://",
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
