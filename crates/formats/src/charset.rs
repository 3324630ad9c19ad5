//! Character sets, by the names that people and `.cpg` files give them.

use std::borrow::Cow;

use encoding_rs::Encoding;

use crate::{Error, Result};

/// The upper halves of the DOS code pages that old DBF files declare and `encoding_rs` lacks.
const DOS_PAGES: [(&str, &str); 3] = [
    (
        "437",
        "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}",
    ),
    (
        "850",
        "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×ƒáíóúñÑªº¿®¬½¼¡«»░▒▓│┤ÁÂÀ©╣║╗╝¢¥┐└┴┬├─┼ãÃ╚╔╩╦╠═╬¤ðÐÊËÈıÍÎÏ┘┌█▄¦Ì▀ÓßÔÒõÕµþÞÚÛÙýÝ¯´\u{ad}±‗¾¶§÷¸°¨·¹³²■\u{a0}",
    ),
    (
        "852",
        "ÇüéâäůćçłëŐőîŹÄĆÉĹĺôöĽľŚśÖÜŤťŁ×čáíóúĄąŽžĘę¬źČş«»░▒▓│┤ÁÂĚŞ╣║╗╝Żż┐└┴┬├─┼Ăă╚╔╩╦╠═╬¤đĐĎËďŇÍÎě┘┌█▄ŢŮ▀ÓßÔŃńňŠšŔÚŕŰýÝţ´\u{ad}˝˛ˇ˘§÷¸°¨˙űŘř■\u{a0}",
    ),
];

#[derive(Clone, Copy)]
pub(crate) enum Charset {
    Web(&'static Encoding),
    Dos(&'static str),
}

impl Charset {
    /// Takes `UTF-8`, `Big-5`, `ANSI 1251`, `cp850`, `88591` and the like.
    pub fn named(name: &str) -> Result<Self> {
        let name = name.trim_start_matches('\u{feff}').trim();
        let mut bare = name.to_lowercase();
        bare.retain(|c| c.is_ascii_alphanumeric());
        let prefixes = ["ansi", "oem", "windows", "win", "cp", "ibm", "iso"];
        let number = prefixes.iter().find_map(|prefix| bare.strip_prefix(prefix));
        let number = number.unwrap_or(&bare);
        if let Some((_, upper_half)) = DOS_PAGES.iter().find(|(page, _)| *page == number) {
            return Ok(Self::Dos(upper_half));
        }
        let label = match number {
            "65001" => "utf-8".into(),
            "932" | "shiftjis" => "shift_jis".into(),
            "936" => "gbk".into(),
            "949" | "euckr" => "euc-kr".into(),
            "950" => "big5".into(),
            "eucjp" => "euc-jp".into(),
            "koi8r" => "koi8-r".into(),
            "866" => "ibm866".into(),
            _ if let Some(part) = number.strip_prefix("8859") => format!("iso-8859-{part}"),
            _ => format!("windows-{number}"),
        };
        let mut labels = [name, &bare, &label].into_iter();
        let encoding =
            labels.find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
        let unknown = || Error::Invalid(format!("the character set {name:.40?} is not known"));
        encoding.map(Self::Web).ok_or_else(unknown)
    }

    /// For text files.
    pub fn encoding(self) -> Result<&'static Encoding> {
        match self {
            Self::Web(encoding) => Ok(encoding),
            Self::Dos(_) => Err(Error::invalid("DOS code pages are read only in DBF files")),
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>> {
        match self {
            Self::Web(encoding) => encoding
                .decode_without_bom_handling_and_without_replacement(bytes)
                .ok_or_else(|| not_in(encoding.name())),
            Self::Dos(upper_half) => {
                let letter = |&byte: &u8| match byte.checked_sub(128) {
                    Some(index) => upper_half.chars().nth(index.into()),
                    None => Some(byte.into()),
                };
                Ok(bytes.iter().filter_map(letter).collect())
            }
        }
    }
}

pub(crate) fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| not_in("UTF-8"))
}

fn not_in(charset: &str) -> Error {
    Error::Invalid(format!(
        "the text is not {charset}; name its character set, as in --charset windows-1252"
    ))
}
