//! What GDAL notes of a raster in XML: in a tag of the TIFF, and in a `.aux.xml` file beside it.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::image::Image;
use super::keys::Keys;
use super::{GDAL_METADATA, GDAL_NODATA, PIXEL_SCALE, Storage, TIE_POINTS};
use crate::{Error, Meaning, Result};

const MAX_SIDECAR_BYTES: u64 = 16 << 20;

#[derive(Default, Deserialize)]
struct Items {
    #[serde(rename = "Item", default)]
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(rename = "@name", default)]
    name: String,
    #[serde(rename = "@sample")]
    band: Option<usize>,
    #[serde(rename = "@role")]
    role: Option<String>,
    #[serde(rename = "$text", default)]
    text: String,
}

/// The `.aux.xml` file, which GDAL believes before the TIFF.
#[derive(Default, Deserialize)]
pub(super) struct Auxiliary {
    #[serde(rename = "SRS")]
    pub crs: Option<String>,
    #[serde(rename = "GeoTransform")]
    pub transform: Option<String>,
    #[serde(rename = "PAMRasterBand", default)]
    bands: Vec<AuxiliaryBand>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AuxiliaryBand {
    #[serde(rename = "@band")]
    number: usize,
    no_data_value: Option<String>,
    scale: Option<String>,
    offset: Option<String>,
}

impl Auxiliary {
    pub fn of(storage: &dyn Storage) -> Result<Self> {
        let text = sidecar_text(storage, &format!("{}.aux.xml", storage.name()))?;
        parse(text.as_deref(), "its .aux.xml file")
    }
}

pub(super) fn sidecar_text(storage: &dyn Storage, name: &str) -> Result<Option<String>> {
    let Some(sidecar) = storage.neighbour(name)? else {
        return Ok(None);
    };
    let bytes = sidecar.read(0..MAX_SIDECAR_BYTES)?;
    if bytes.contains(&0) {
        return Err(Error::Invalid(format!("{name} is not text in UTF-8")));
    }
    let text = String::from_utf8_lossy(&bytes);
    Ok(Some(text.trim_start_matches('\u{feff}').into()))
}

fn parse<T: DeserializeOwned + Default>(xml: Option<&str>, what: &str) -> Result<T> {
    let parsed = xml
        .filter(|xml| !xml.trim().is_empty())
        .map(quick_xml::de::from_str);
    let parsed = parsed.unwrap_or_else(|| Ok(T::default()));
    parsed.map_err(|error| Error::Invalid(format!("{what} cannot be read: {error}")))
}

/// What each band's samples mean, and the samples of a pixel that has no data, if only all together
/// say so.
pub(super) fn meanings(
    image: &Image,
    keys: &Keys,
    auxiliary: &Auxiliary,
) -> Result<(Vec<Meaning>, Option<Vec<u64>>)> {
    let sample = image.sample()?;
    let text_of = |code| image.ifd().tag(code).and_then(|tag| tag.value.as_str());
    let nodata = text_of(GDAL_NODATA).and_then(|text| sample.parse(text));
    let mut meanings = vec![
        Meaning {
            nodata,
            ..Meaning::PLAIN
        };
        image.layout.samples_per_pixel
    ];

    // GDAL keeps those of heights with the third axis of the georeference.
    let numbers = |code| image.ifd().tag(code).and_then(|tag| tag.value.as_f64_vec());
    if let ([only], Some(&[_, _, scale]), Some(&[_, _, from, _, _, to, ..])) = (
        &mut meanings[..],
        numbers(PIXEL_SCALE).as_deref(),
        numbers(TIE_POINTS).as_deref(),
    ) && keys.has_heights()
        && scale.is_normal()
        && (to - from * scale).is_finite()
    {
        (only.scale, only.offset) = (scale, to - from * scale);
    }

    let Items { items } = parse(text_of(GDAL_METADATA), "its GDAL_METADATA tag")?;
    let in_tag = items
        .iter()
        .filter_map(|item| Some((item.band?, item.role.as_deref()?, &item.text)));
    let beside = auxiliary.bands.iter().flat_map(|band| {
        let texts = [
            ("nodata", &band.no_data_value),
            ("scale", &band.scale),
            ("offset", &band.offset),
        ];
        texts.map(|(role, text)| Some((band.number.checked_sub(1)?, role, text.as_ref()?)))
    });
    for (band, role, text) in in_tag.chain(beside.flatten()) {
        let number = || {
            let number = text
                .trim()
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite());
            number.ok_or_else(|| {
                Error::Invalid(format!("the {role} of band {} is {text:?}", band + 1))
            })
        };
        match (meanings.get_mut(band), role) {
            (Some(meaning), "nodata") => meaning.nodata = sample.parse(text),
            (Some(meaning), "scale") => meaning.scale = number()?,
            (Some(meaning), "offset") => meaning.offset = number()?,
            _ => {}
        }
    }
    let together = items.iter().find(|item| item.name == "NODATA_VALUES");
    let together: Option<Vec<_>> = together.and_then(|item| {
        item.text
            .split_whitespace()
            .map(|text| sample.parse(text))
            .collect()
    });
    let together = together.filter(|samples| samples.len() == meanings.len());
    Ok((meanings, together))
}

/// The text of the GDAL_METADATA tag, if a band has a scale or an offset.
pub(super) fn to_xml(meanings: &[Meaning]) -> Option<String> {
    let mut items = String::new();
    for (band, &Meaning { scale, offset, .. }) in meanings.iter().enumerate() {
        for (role, number) in [("scale", scale), ("offset", offset)] {
            let name = role.to_uppercase();
            if (scale, offset) != (1.0, 0.0) {
                items += &format!(
                    r#"<Item name="{name}" sample="{band}" role="{role}">{number:?}</Item>"#
                );
            }
        }
    }
    (!items.is_empty()).then(|| format!("<GDALMetadata>{items}</GDALMetadata>"))
}
