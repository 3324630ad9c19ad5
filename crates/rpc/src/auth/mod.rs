//! Who is calling, and what they may do.
//!
//! The listener turns a bearer token into a [`Caller`], and runs the call in its scope. `policy`
//! says which methods check rights on tables themselves. All others need admin on all tables.

mod caller;
pub(crate) mod policy;
mod tokens;

pub use caller::{Caller, Right, in_current_call};
pub use tokens::TokenSources;
pub(crate) use tokens::Tokens;
