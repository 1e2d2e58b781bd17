//! Which files are specs, what each is called, and which requirements a change of one touches.

mod layout;
mod names;
mod place;
pub mod requirements;

use std::collections::BTreeMap;

pub use layout::{Finder, Layout};
pub use place::Role;

use crate::git::BString;

/// What one file is to the specs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecFile {
    /// Stands for its spec in every branch, as a name cannot: that depends on the other specs.
    pub unit: BString,
    pub node: String,
    pub role: Role,
}

/// The specs of one tree or checkout, by the paths of their files.
pub type Catalog = BTreeMap<BString, SpecFile>;
