//! OpenStreetMap files to tables of entities, and the features that those make.
//!
//! `read` turns files into blocks of nodes, ways and relations, in that order and by id. `features`
//! builds their geometry, with the help of `store`, which remembers locations, and of `area`, which
//! makes polygons of segments. [`load`] joins these steps for a whole file, and [`update`] for what
//! a change file touches. All of it blocks, and uses every core.

mod area;
mod block;
mod builder;
mod columns;
mod error;
mod features;
mod load;
mod location;
mod parallel;
mod read;
mod schema;
mod selection;
mod store;
mod update;

pub use block::TIME_COLUMN;
pub use error::{Error, Result};
pub use load::{Loaded, Sink, load};
pub use read::{Files, Input};
pub use schema::{Kind, Table};
pub use selection::Selection;
pub use update::{Batches, Deletions, History, Ids, Replaced, Stored, update};
