//! The code that no spec claims.

use std::collections::BTreeSet;

use serde::Serialize;

use super::claims::{Claimant, is_within};
use crate::git::ByteSlice;
use crate::git::tree::Files;
use crate::model::{GitPath, lossless};
use crate::review::specs::Catalog;

/// Which of the code at HEAD the specs claim. Code is every file but specs, Markdown, and what has
/// a name or a folder that begins with a dot.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The files that a spec claims whole.
    #[serde(flatten, serialize_with = "lossless::claimed")]
    pub claimed: Vec<GitPath>,
    /// Those of which only some symbols are claimed.
    #[serde(flatten, serialize_with = "lossless::partly_claimed")]
    pub partly_claimed: Vec<GitPath>,
    /// The rest.
    #[serde(flatten, serialize_with = "lossless::unclaimed")]
    pub unclaimed: Vec<GitPath>,
}

impl Coverage {
    /// Of the `files` within `paths`, or of all if there are none.
    pub(super) fn of(
        files: &Files,
        specs: &Catalog,
        claimants: &[Claimant],
        paths: &[String],
    ) -> Self {
        let (mut whole, mut partly) = (BTreeSet::new(), BTreeSet::new());
        for claim in claimants.iter().flat_map(|it| &it.claims) {
            let set = if claim.symbol.is_some() { &mut partly } else { &mut whole };
            set.extend(claim.select(files).map(|(path, _)| path));
        }
        let mut coverage =
            Self { claimed: Vec::new(), partly_claimed: Vec::new(), unclaimed: Vec::new() };
        for path in files.keys() {
            let is_code = !specs.contains_key(path)
                && !path.ends_with(b".md")
                && !path.split_str("/").any(|name| name.starts_with(b"."));
            if is_code && (paths.is_empty() || paths.iter().any(|folder| is_within(path, folder))) {
                let list = match (whole.contains(path), partly.contains(path)) {
                    (true, _) => &mut coverage.claimed,
                    (_, true) => &mut coverage.partly_claimed,
                    _ => &mut coverage.unclaimed,
                };
                list.push(GitPath::new(path));
            }
        }
        coverage
    }
}
