//! Choosing among the layers of a file.

use crate::{Error, Result};

/// The position of the layer that is asked for, in any letter case, or of the only one.
pub(crate) fn choose_layer(layers: &[String], wanted: Option<&str>) -> Result<usize> {
    let all = layers.join(", ");
    let Some(wanted) = wanted else {
        return match layers.len() {
            0 => Err(Error::invalid("it has no layer of features")),
            1 => Ok(0),
            _ => Err(Error::Invalid(format!(
                "choose one of its layers with --layer: {all}"
            ))),
        };
    };
    let exact = layers.iter().position(|layer| layer == wanted);
    let similar = || {
        layers
            .iter()
            .position(|layer| layer.eq_ignore_ascii_case(wanted))
    };
    let missing = || {
        Error::Invalid(format!(
            "there is no layer {wanted:?}; the layers are {all}"
        ))
    };
    exact.or_else(similar).ok_or_else(missing)
}
