//! The code that each spec claims.

use std::collections::BTreeMap;

use super::front_matter;
use super::symbols::Symbol;
use crate::Result;
use crate::git::tree::{Files, SUBMODULE};
use crate::git::{BString, ByteSlice, ObjectKind, Oid, Pathspec, View};
use crate::model::text;
use crate::review::specs::{Catalog, Role, SpecFile};
use crate::store::cache::Memo;

/// A spec's file that has a `code` entry.
pub struct Claimant {
    pub path: BString,
    pub spec: SpecFile,
    pub claims: Vec<CodeClaim>,
    /// Why its claims could not be read.
    pub error: Option<String>,
}

/// A file, a folder or a glob, or one symbol in those.
pub struct CodeClaim {
    /// As it is written.
    pub text: String,
    pub symbol: Option<Symbol>,
    /// What every path that it matches begins with.
    prefix: Vec<u8>,
    path: String,
    glob: Option<Pathspec>,
}

/// Those of the specs in `files` that claim code. An archived change claims none any more.
pub fn claimants(
    view: View,
    memo: &Memo,
    files: &Files,
    catalog: Catalog,
) -> Result<Vec<Claimant>> {
    let may_claim = |(path, spec): &(BString, SpecFile)| {
        spec.role != Role::Archived && files[path].mode != SUBMODULE
    };
    let specs: Vec<_> = catalog.into_iter().filter(may_claim).collect();
    let blobs: Vec<_> = specs.iter().map(|(path, _)| files[path].id).collect();
    let read = |blob: &&Oid| match view.read(**blob, ObjectKind::Blob) {
        Ok(bytes) => Ok(front_matter::claims(&text::decode(&bytes))),
        Err(error) => Err(format!("it cannot be read: {error}")),
    };
    let entries = memo.recall("claims", &blobs, |open| Ok(open.iter().map(read).collect()))?;
    let claimant = |((path, spec), entry): (_, Result<Result<Vec<String>, _>, _>)| {
        let entry = entry.flatten();
        let error = entry.as_ref().err().cloned();
        let claims: Vec<_> = entry.into_iter().flatten().map(CodeClaim::new).collect();
        (error.is_some() || !claims.is_empty()).then_some(Claimant { path, spec, claims, error })
    };
    Ok(specs.into_iter().zip(entries).filter_map(claimant).collect())
}

/// Whether `path` is `folder`, or inside it. Everything is inside the empty one.
pub fn is_within(path: &[u8], folder: &str) -> bool {
    let rest = path.strip_prefix(folder.as_bytes());
    rest.is_some_and(|rest| rest.is_empty() || rest[0] == b'/' || folder.is_empty())
}

impl CodeClaim {
    fn new(text: String) -> Self {
        let (path, symbol) = text.split_once('#').unwrap_or((&text, ""));
        let path = path.trim_start_matches("./").trim_matches('/');
        let path = if path == "." { "" } else { path };
        let magic = path.find(['*', '?', '[']);
        let glob = magic.and_then(|_| Pathspec::globs(&[format!(":(glob){path}")]).ok());
        let prefix = path[..magic.unwrap_or(path.len())].into();
        Self { symbol: Symbol::parse(symbol), prefix, path: path.into(), glob, text }
    }

    pub fn matches(&self, path: &[u8]) -> bool {
        is_within(path, &self.path)
            || self.glob.as_ref().is_some_and(|glob| glob.matches(path.as_bstr()))
    }

    pub fn select<'a, K: AsRef<[u8]> + Ord + From<Vec<u8>>, V>(
        &self,
        paths: &'a BTreeMap<K, V>,
    ) -> impl Iterator<Item = (&'a K, &'a V)> {
        let candidates = paths
            .range(K::from(self.prefix.clone())..)
            .take_while(|(path, _)| path.as_ref().starts_with(&self.prefix));
        candidates.filter(|(path, _)| self.matches(path.as_ref()))
    }

    /// Whether it claims the file at `path`, or one of `files` in the folder there.
    pub fn reaches(&self, path: &str, files: &Files) -> bool {
        self.matches(path.as_bytes()) || self.select(files).any(|(file, _)| is_within(file, path))
    }
}
