//! The attributes of an element, borrowed where they need no unescaping.

use std::borrow::Cow;
use std::str::FromStr;

use quick_xml::events::BytesStart;

use crate::{Error, Result};

/// A name, and its value if the element has one.
pub(super) struct Attribute<'a>(&'static str, pub Option<Cow<'a, str>>);

impl Attribute<'_> {
    pub fn text(&self) -> &str {
        self.1.as_deref().unwrap_or_default()
    }

    pub fn parse<T: FromStr>(&self) -> Result<Option<T>> {
        let text = Some(self.text().trim_ascii()).filter(|text| !text.is_empty());
        text.map(|text| text.parse().map_err(|_| self.wrong()))
            .transpose()
    }

    pub fn missing(&self) -> Error {
        Error::Invalid(format!("the attribute {} is missing", self.0))
    }

    pub fn wrong(&self) -> Error {
        Error::Invalid(format!("{:?} is not a valid {}", self.text(), self.0))
    }
}

pub(super) fn attributes<'a, const N: usize>(
    element: &'a BytesStart,
    names: [&'static str; N],
) -> Result<[Attribute<'a>; N]> {
    let invalid = |error: &dyn std::error::Error| Error::Invalid(format!("invalid XML: {error}"));
    let mut found = names.map(|name| Attribute(name, None));
    for attribute in element.attributes().with_checks(false) {
        let attribute = attribute.map_err(|error| invalid(&error))?;
        let wanted = found
            .iter_mut()
            .find(|own| own.0.as_bytes() == attribute.key.into_inner());
        let (Some(wanted), Cow::Borrowed(raw)) = (wanted, attribute.value) else {
            continue;
        };
        let text = str::from_utf8(raw).map_err(|_| Error::invalid("the text is not UTF-8"))?;
        let value = match raw.iter().any(|&byte| byte == b'&' || byte < b' ') {
            false => Cow::Borrowed(text),
            true => {
                // In XML, a line break or a tab that is not escaped stands for a space.
                let spaced = text.replace("\r\n", " ").replace(['\r', '\n', '\t'], " ");
                let unescaped =
                    quick_xml::escape::unescape(&spaced).map_err(|error| invalid(&error))?;
                Cow::Owned(unescaped.into_owned())
            }
        };
        if wanted.1.replace(value).is_some() {
            return Err(Error::Invalid(format!(
                "the attribute {} is given twice",
                wanted.0
            )));
        }
    }
    Ok(found)
}
