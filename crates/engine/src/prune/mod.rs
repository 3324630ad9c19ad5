//! Decides which rows a scan returns, reading as little as it can.
//!
//! A filter is compiled to a [`Condition`], which judges files and row groups by the catalog's
//! [`Stats`], pages by the page index, rows by their boxes, and only what is left by its values.
//! Negations are pushed down to the leaves, so only "is it true?" is ever asked, and SQL's third
//! truth value needs no place of its own.

mod attribute;
mod box_filter;
mod compile;
mod expression;
mod filter;
mod proximity;
mod rows;
mod spatial;
mod stats;

use std::sync::Arc;

use quadlake_geometry::Bbox;

use attribute::Attribute;
pub use box_filter::BoxFilter;
use expression::Expression;
pub(crate) use expression::map_columns;
pub(crate) use filter::Filter;
pub(crate) use proximity::distance_origin;
pub(crate) use rows::OpenGroup;
use spatial::Spatial;
pub(crate) use stats::Stats;

/// The share of rows that a condition is taken to keep when nothing better is known.
const UNKNOWN_SELECTIVITY: f64 = 0.2;

/// Which of some rows satisfy a condition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    None,
    Unknown,
    All,
}

impl Verdict {
    /// From the answer for the rows that have a value, and from whether there are no others.
    fn of(answer: Option<bool>, complete: bool) -> Self {
        match answer {
            Some(false) => Self::None,
            Some(true) if complete => Self::All,
            _ => Self::Unknown,
        }
    }
}

/// A filter with no negation above its leaves. Columns are positions in the table's schema.
#[derive(Debug, Clone)]
pub(crate) enum Condition {
    Constant(bool),
    And(Vec<Condition>),
    Or(Vec<Condition>),
    Attribute(Arc<Attribute>),
    Spatial(Arc<Spatial>),
    /// Need not be exact: it may keep rows that the filter would let go.
    Boxes(usize, Arc<BoxFilter>),
    /// Anything else, which only a row's values can answer.
    Other(Arc<Expression>),
}

impl Condition {
    /// All of these, the cheapest first.
    pub fn and(conditions: impl IntoIterator<Item = Self>) -> Self {
        let mut terms = Vec::new();
        for condition in conditions {
            match condition {
                Self::Constant(true) => {}
                Self::And(inner) => terms.extend(inner),
                other => terms.push(other),
            }
        }
        terms.sort_by_key(Self::cost);
        Self::And(terms)
    }

    /// A condition that keeps at least the same rows, with only leaves that ranges or boxes answer.
    fn by_ranges_only(self) -> Self {
        let relaxed = |terms: Vec<Self>| terms.into_iter().map(Self::by_ranges_only).collect();
        match self {
            Self::And(terms) => Self::And(relaxed(terms)),
            Self::Or(terms) => Self::Or(relaxed(terms)),
            Self::Constant(_) | Self::Attribute(_) | Self::Spatial(_) => self,
            _ => Self::Constant(true),
        }
    }

    fn cost(&self) -> u8 {
        match self {
            Self::Constant(_) | Self::Attribute(_) => 0,
            Self::Boxes(..) => 1,
            Self::Other(expression) if !expression.reads_geometry() => 2,
            Self::Spatial(_) => 3,
            Self::Other(_) => 4,
            Self::And(terms) | Self::Or(terms) => terms.iter().map(Self::cost).max().unwrap_or(0),
        }
    }

    pub fn verdict(&self, stats: Stats) -> Verdict {
        match self {
            Self::Constant(answer) => Verdict::of(Some(*answer), true),
            Self::And(terms) => settle(terms, stats, Verdict::All, Verdict::None),
            Self::Or(terms) => settle(terms, stats, Verdict::None, Verdict::All),
            Self::Attribute(attribute) => attribute.verdict(stats.values(attribute.column)),
            Self::Spatial(spatial) => {
                (stats.boxes(spatial.column)).map_or(Verdict::Unknown, |b| spatial.verdict(b))
            }
            Self::Boxes(column, filter) => {
                (stats.boxes(*column)).map_or(Verdict::Unknown, |b| filter.verdict(&b.bbox))
            }
            Self::Other(_) => Verdict::Unknown,
        }
    }

    /// A guess at the share of these rows that satisfy the condition.
    pub fn selectivity(&self, stats: Stats) -> f64 {
        match self {
            Self::And(terms) => terms.iter().map(|term| term.selectivity(stats)).product(),
            Self::Or(terms) => {
                let shares = terms.iter().map(|term| term.selectivity(stats));
                shares.sum::<f64>().min(1.0)
            }
            leaf => match (leaf.verdict(stats), leaf) {
                (Verdict::None, _) => 0.0,
                (Verdict::All, _) => 1.0,
                (_, Self::Spatial(spatial)) => (stats.boxes(spatial.column))
                    .map_or(UNKNOWN_SELECTIVITY, |boxes| spatial.share_of(&boxes.bbox)),
                _ => UNKNOWN_SELECTIVITY,
            },
        }
    }

    /// A geometry column, and a box that it meets in every row that satisfies the condition.
    pub fn window(&self) -> Option<(usize, Bbox)> {
        match self {
            Self::Spatial(spatial) => Some((spatial.column, spatial.window()?)),
            // Not the intersection: a long geometry can meet two windows that do not meet.
            Self::And(terms) => {
                let size = |(_, bbox): &(usize, Bbox)| bbox.width() + bbox.height();
                let windows = terms.iter().filter_map(Self::window);
                windows.min_by(|a, b| size(a).total_cmp(&size(b)))
            }
            Self::Or(terms) => {
                let union = |a: Option<(usize, Bbox)>, b: Option<(usize, Bbox)>| {
                    let (a, b) = (a?, b?);
                    (a.0 == b.0).then(|| (a.0, a.1.union(&b.1)))
                };
                terms.iter().map(Self::window).reduce(union)?
            }
            _ => None,
        }
    }
}

/// The verdict of terms that is `neutral` if all of theirs are, and `decisive` if one is.
fn settle(terms: &[Condition], stats: Stats, neutral: Verdict, decisive: Verdict) -> Verdict {
    let mut verdict = neutral;
    for term in terms {
        match term.verdict(stats) {
            Verdict::Unknown => verdict = Verdict::Unknown,
            found if found == decisive => return decisive,
            _ => {}
        }
    }
    verdict
}
