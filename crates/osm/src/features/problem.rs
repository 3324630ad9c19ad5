//! What can be wrong with one entity.

use std::fmt;

use crate::Kind;
use crate::area::Flaw;

pub(super) enum Problem {
    NoLocation,
    Deleted,
    RepeatedKey(String),
    /// There is no feature.
    Missing(Gap),
    /// The feature has the parts that are there.
    CutOff(Gap),
    /// The same, for a route with this relation among its members.
    Nested(i64),
    TooShort,
    NoWays,
    Untagged,
    TooLarge,
    Area(Flaw),
}

/// The parts of an entity that are absent, or have no location.
pub(super) struct Gap {
    kind: Kind,
    first_id: i64,
    count: usize,
    of: usize,
}

impl Gap {
    /// `None` if all of the parts are whole.
    pub fn find(kind: Kind, parts: impl ExactSizeIterator<Item = (i64, bool)>) -> Option<Self> {
        let of = parts.len();
        let mut missing = parts.filter(|&(_, is_whole)| !is_whole);
        let first_id = missing.next()?.0;
        Some(Self {
            kind,
            first_id,
            count: missing.count() + 1,
            of,
        })
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            kind,
            first_id,
            count,
            of,
        } = self;
        let part = if *kind == Kind::Way {
            "all or part of "
        } else {
            ""
        };
        write!(
            f,
            "the data lacks {part}{count} of its {of} {kind}s, the first being {kind} {first_id}"
        )
    }
}

impl Problem {
    /// A name to group by, and a sentence.
    pub fn describe(&self) -> (&'static str, String) {
        match self {
            Self::NoLocation => ("no_location", "it has no location on the globe".into()),
            Self::Deleted => (
                "deleted",
                "the file marks it as deleted, so it is in no other table".into(),
            ),
            Self::RepeatedKey(key) => (
                "repeated_key",
                format!("it has the key {key:?} more than once, and keeps the first value"),
            ),
            Self::Missing(gap) => ("missing_parts", gap.to_string()),
            Self::CutOff(gap) => ("cut_off", format!("{gap}; its feature has the rest")),
            Self::Nested(id) => (
                "nested_relations",
                format!(
                    "its feature leaves out its members that are relations, the first being relation {id}"
                ),
            ),
            Self::TooShort => (
                "too_short",
                "it has no line between two different points".into(),
            ),
            Self::NoWays => ("no_ways", "none of its members is a way".into()),
            Self::Untagged => (
                "untagged",
                "it has no tag but its type; old-style tags on its ways are not moved to it".into(),
            ),
            Self::TooLarge => ("too_large", "its ways have over 20 million points".into()),
            Self::Area(Flaw::Open(at)) => ("open_ring", format!("a ring is not closed at {at}")),
            Self::Area(Flaw::Crossing(at)) => (
                "self_intersection",
                format!("its border crosses itself, or touches itself without a node, at {at}"),
            ),
            Self::Area(Flaw::Empty) => ("no_area", "its border encloses nothing".into()),
        }
    }
}
