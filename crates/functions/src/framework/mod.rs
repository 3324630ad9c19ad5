//! What a function is made of, and how DataFusion calls it.

mod constants;
mod conveniences;
mod declaration;
mod gap;
mod nulls;
#[cfg(test)]
mod odd_input;
mod pairs;
mod repeats;
mod result_type;
mod results;
mod rows;
mod scalar;
mod sharing;
mod views;

pub(crate) use declaration::{Declaration, Parameter, Returns};
pub(crate) use gap::Gap;
pub(crate) use pairs::{Pair, Pairs};
pub(crate) use result_type::{common_type, crs_named_by, geometry_type};
pub(crate) use rows::Rows;
pub(crate) use scalar::Function;
pub(crate) use views::ViewWriter;

/// What a kernel gives. The caller adds the function's name to an error.
pub(crate) type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Functions that share a section of the reference.
pub(crate) struct Family {
    #[cfg_attr(not(test), expect(dead_code, reason = "a test writes the reference"))]
    pub title: &'static str,
    pub functions: &'static [&'static Function],
}
